"""The LeRobot dataset formats. `reader` opens v2.0, v2.1 and v3.0, and `writer` exports v2.1 and v3.0."""

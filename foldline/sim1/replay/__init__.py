"""Running a recorded track open loop. Only `running` imports Taichi."""

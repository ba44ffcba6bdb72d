"""The 3D viewer and teleoperation in a browser. It needs viser, which is an extra."""

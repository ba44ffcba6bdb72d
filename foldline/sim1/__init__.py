"""The simulator: cloth, arms, tasks and cameras. Importing this package does not load Taichi."""

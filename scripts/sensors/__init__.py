"""The parts of scripts/check_sensors.py."""

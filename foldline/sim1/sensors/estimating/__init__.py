"""Measuring sensors' and actuators' faults in one recorded episode. NaN means that it does not show one."""

"""Closed loop: the tasks as Gymnasium environments, small policies, and what the data does for them."""

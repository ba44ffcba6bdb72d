"""Motion taken from a user's demonstrations: cut at gripper events, warped to the object, and joined up."""

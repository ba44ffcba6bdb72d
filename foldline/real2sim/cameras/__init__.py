"""Where each camera is, from its video and from marked points."""

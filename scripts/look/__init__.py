"""How near a twin's video comes to the real one."""

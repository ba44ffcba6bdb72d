"""`calibrate` and `replay`: fitting a material to recorded tracks."""

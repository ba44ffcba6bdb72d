"""A tick of many worlds at once, on the solver's device: servos, kinematics, colliders and grips."""

"""Small experiments on the solver. `scripts/check_physics.py` prints their figures, and tests bound them."""

"""What scripts/check_gate.py makes its clips with."""

"""Moving each parameter out of a recipe's range until success collapses. It is handed a simulator to call."""

"""`replay` of a dataset in its digital twin."""

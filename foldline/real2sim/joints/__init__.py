"""Which of a dataset's columns are which joints, in what units and from what zeros."""

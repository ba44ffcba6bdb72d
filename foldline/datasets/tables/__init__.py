"""Tables that people make: descriptors and marks, as CSV or Parquet."""

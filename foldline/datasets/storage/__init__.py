"""Where a dataset's files are: on this machine, on the Hugging Face Hub or on a pyarrow filesystem."""

"""Before a run: what `init` fits to a reference, and what `preview` shows and estimates."""

"""Where the stages meet. `jobs.flow.generate` is the whole of a run; start reading there."""

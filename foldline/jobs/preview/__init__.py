"""`preview`: a look at a recipe before it is run."""

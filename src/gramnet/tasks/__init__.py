"""One folder for each task, with all that is particular to it."""

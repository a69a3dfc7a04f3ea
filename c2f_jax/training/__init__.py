"""The one train step and loop, for every model and task."""

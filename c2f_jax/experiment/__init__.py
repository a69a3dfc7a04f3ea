"""Runs: from a config and data to a workdir, and from a workdir to scores and predictions."""

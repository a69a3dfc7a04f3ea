"""Scores and calibration of predictions against the truth. NumPy only."""

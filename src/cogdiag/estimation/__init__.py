"""Fitting, and the results of it."""

"""Whole jobs: an analysis, a simulation study, a plan."""

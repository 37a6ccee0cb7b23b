"""Plots, HTML reports and exported tables."""

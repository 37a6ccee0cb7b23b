"""Sums over the sets of binary attributes."""

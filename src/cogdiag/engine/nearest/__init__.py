"""Kernels for nonparametric classification."""

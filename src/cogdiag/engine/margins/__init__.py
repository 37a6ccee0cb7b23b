"""Kernels for M2."""

"""Kernels for choosing items from a calibrated bank."""

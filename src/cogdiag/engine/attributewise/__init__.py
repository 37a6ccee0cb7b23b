"""Kernels that visit the attributes one at a time, at a cost that follows the responses."""

"""Cognitive diagnosis models."""

__version__ = "0.1.0"

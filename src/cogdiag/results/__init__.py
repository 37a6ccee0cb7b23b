"""Fits and calibrations as users see them."""

"""Tests from a calibrated bank of items: fixed forms, and adaptive tests."""

"""Responses as a model sees them, and what they say about each respondent's attributes."""

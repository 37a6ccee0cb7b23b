"""Responses and the posterior where the attributes are sampled one at a time."""

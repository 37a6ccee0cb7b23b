"""Latent classes, item models and attribute distributions."""

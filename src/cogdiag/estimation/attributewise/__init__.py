"""The sampler that visits the attributes one at a time."""

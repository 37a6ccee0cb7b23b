"""The statistics of a fit whose attributes are sampled one at a time."""

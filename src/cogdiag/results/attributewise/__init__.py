"""A fit and a calibration whose attributes are sampled one at a time."""

"""An analysis of a model whose attributes are sampled one at a time."""

"""An item that any two of its attributes will solve."""

import numpy as np

from cogdiag.arrays import Ints
from cogdiag.models.items.base import ItemModel, Term, Terms, register
from cogdiag.models.links import IDENTITY


def _terms(patterns: Ints) -> Terms:
    enough = patterns.sum(axis=1) >= min(2, patterns.shape[1])
    return {Term("intercept"): np.ones(len(patterns)), Term("e"): enough}


register(ItemModel("anytwo", "Any two", IDENTITY, _terms))

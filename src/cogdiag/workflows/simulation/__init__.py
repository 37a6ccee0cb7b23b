"""Simulated tests: their Q-matrices, true values and responses."""

from cogdiag.workflows.simulation.population import simulate
from cogdiag.workflows.simulation.qmatrices import random_q

__all__ = ["random_q", "simulate"]

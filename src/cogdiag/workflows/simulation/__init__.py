"""Simulated tests: their Q-matrices, true values and responses."""

from cogdiag.workflows.simulation.population import Simulation, simulate
from cogdiag.workflows.simulation.qmatrices import random_q

__all__ = ["Simulation", "random_q", "simulate"]

"""How many respondents a test needs."""

from cogdiag.workflows.planning.planner import plan
from cogdiag.workflows.planning.result import Plan

__all__ = ["Plan", "plan"]

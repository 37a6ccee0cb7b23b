"""The whole model-comparison study on one set of responses."""

from cogdiag.workflows.analysis.absent import Absent
from cogdiag.workflows.analysis.result import Analysis
from cogdiag.workflows.analysis.steps import analyze

__all__ = ["Absent", "Analysis", "analyze"]

"""Simulation studies: cross factors, replicate every condition, and summarise."""

from cogdiag.workflows.study.design import Design
from cogdiag.workflows.study.reading import load_design
from cogdiag.workflows.study.result import Study, load_study
from cogdiag.workflows.study.running import run_study

__all__ = ["Design", "Study", "load_design", "load_study", "run_study"]

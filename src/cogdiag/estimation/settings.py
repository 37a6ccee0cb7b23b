"""How to estimate, apart from what."""

from dataclasses import dataclass
from typing import Literal

from cogdiag.checks import ESTIMATORS, require_choice, require_count, require_fraction
from cogdiag.errors import InputError
from cogdiag.estimation.priors import Prior
from cogdiag.threads import count_threads


@dataclass(frozen=True)
class Settings:
    """The keywords of `cogdiag.fit` that steer the estimation."""

    prior: Prior | Literal["auto"] | None = None
    starts: int | Literal["auto"] = "auto"
    seed: int = 0
    tolerance: float = 1e-6
    max_iterations: int = 10_000
    threads: int | None = None
    estimator: Literal["ml", "bayes"] = "ml"
    plug_in: bool = False

    def __post_init__(self) -> None:
        if not (self.prior is None or isinstance(self.prior, Prior) or self.prior == "auto"):
            raise InputError(f'A prior is None, "auto" or a cogdiag.Prior, not {self.prior!r}.')
        require_choice("estimator", self.estimator, ESTIMATORS)
        if self.starts != "auto":
            require_count("starts", self.starts, 0)
        require_count("seed", self.seed, 0)
        require_count("max_iterations", self.max_iterations, 1)
        if self.threads is not None:
            require_count("threads", self.threads, 1)
        require_fraction("tolerance", self.tolerance)

    @property
    def n_threads(self) -> int:
        """The number of threads to use."""
        return count_threads(self.threads)

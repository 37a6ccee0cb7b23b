"""What diagnostics and results may ask about respondents' attributes, however it is computed."""

from abc import ABC, abstractmethod

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.likelihood.sample import Sample
from cogdiag.models.parameters import Parameters


class Posterior(ABC):
    """The distribution of each row's attribute profile, given its responses.

    If the parameters have draws, it is the mean over them.
    """

    def __init__(self, parameters: Parameters, sample: Sample, n_threads: int = 1) -> None:
        self.parameters, self.sample, self.n_threads = parameters, sample, n_threads
        self.model = parameters.model

    @property
    @abstractmethod
    def marginals(self) -> Floats:
        """Rows x `Classes.level_columns`: the probability of that level or a higher one."""

    @property
    @abstractmethod
    def modal_profiles(self) -> Ints:
        """Rows x attributes: the most probable profile; of equal ones, the first."""

    @property
    @abstractmethod
    def tied(self) -> Flags:
        """Per row: whether another profile is as probable as the modal one."""

    @property
    @abstractmethod
    def expected_answers(self) -> Floats:
        """Latent groups x the weighted number of wrong and of right answers, at the estimates."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, count: int = 1) -> Ints:
        """`count` x rows x attributes: profiles drawn from the posterior."""

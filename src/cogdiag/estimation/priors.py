"""Priors, which the engine takes as pseudo-counts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.errors import InputError
from cogdiag.models.model import Model
from cogdiag.models.specify import find_steps

Beta = tuple[float, float]


@dataclass(frozen=True, eq=False)
class PseudoCounts:
    """The prior in force on one model.

    Attributes
    ----------
    description : str
    answers : ndarray
        Latent groups x 2: imagined wrong and right answers.
    sizes : ndarray
        Groups x classes: imagined respondents.
    """

    description: str
    answers: Floats
    sizes: Floats


@dataclass(frozen=True, eq=False)
class Prior:
    """Your own priors. A Beta prior is a pair (a, b), each at least 1; (1, 1) is no prior.

    Attributes
    ----------
    guess, slip : (float, float), optional
        Beta priors on every item's guess and slip.
    between : (float, float), optional
        A Beta prior on the success probabilities of the patterns between those two.
    items : mapping
        ``{item: {key: (a, b)}}``, where a key is "guess", "slip", "between" or a pattern. These
        replace the general ones.
    classes : float
        The concentration of a symmetric Dirichlet prior on the class proportions.
    """

    guess: Beta | None = None
    slip: Beta | None = None
    between: Beta | None = None
    items: Mapping[str, Mapping[str, Beta]] = field(default_factory=dict)
    classes: float = 1.0

    @property
    def _general(self) -> dict[str, Beta]:
        return {key: beta for key in ("guess", "slip", "between") if (beta := getattr(self, key))}

    def answers_on(self, model: Model) -> Floats:
        """A model's latent groups x the imagined wrong and right answers."""
        own = {
            name: betas for item, betas in self.items.items() for name in find_steps(model, item)
        }
        answers = np.zeros((model.n_latent_groups, 2))
        for step in model.steps if own or self._general else ():
            first, last = step.latent_groups.start, step.latent_groups.stop - 1
            latent_groups = {"guess": first, "slip": last, "between": slice(first + 1, last)}
            places = latent_groups | model.patterns(step)
            shared = {} if step.option else self._general  # a wrong option has no guess or slip
            for key, beta in [*shared.items(), *own.get(step.name, {}).items()]:
                if key not in places:
                    raise InputError(
                        f"A prior on {step.label} is for {', '.join(places)}; not {key!r}."
                    )
                extra = _beyond_one(beta, (2,))
                answers[places[key]] = extra if key == "slip" else extra[::-1]
        return answers

    def on(self, model: Model) -> PseudoCounts:
        """Lay this prior over a model's latent groups and classes."""
        answers = self.answers_on(model)  # which checks the values
        sizes = np.full((model.n_groups, len(model.classes)), _beyond_one(self.classes, ()))
        parts = [f"Beta{tuple(beta)} on {key}" for key, beta in self._general.items()]
        if self.items:
            parts.append(f"own Beta priors on {', '.join(map(str, self.items))}")
        if self.classes != 1:
            parts.append(f"Dirichlet({self.classes:g}) on the classes")
        return PseudoCounts("; ".join(parts) or "flat", answers, sizes)


def _beyond_one(given: Any, shape: tuple[int, ...]) -> Floats:
    numbers = np.asarray(given)
    if (
        numbers.shape != shape
        or numbers.dtype.kind not in "if"
        or not np.all((numbers >= 1) & (numbers < 1e12))
    ):
        wanted = "a pair of numbers" if shape else "a number"
        raise InputError(f"This prior needs {wanted} of at least 1, not {given!r}.")
    return numbers - 1.0

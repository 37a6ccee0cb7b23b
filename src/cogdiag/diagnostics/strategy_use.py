"""How well each strategy of an item works, and how many respondents take it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats
from cogdiag.checks import takes
from cogdiag.display import Exported, Notes, Part, Result, ShownTable
from cogdiag.errors import UnavailableError
from cogdiag.models.model import Model
from cogdiag.models.persons.views import over_covariates
from cogdiag.models.steps import Step
from cogdiag.results.fit import Fit
from cogdiag.threads import one_blas_thread


@dataclass(frozen=True, eq=False, repr=False)
class StrategyUse(Result):
    """The strategies of the items that have several, at the estimates.

    Attributes
    ----------
    table : DataFrame
        A row per strategy: what it ``needs``, the share of respondents who are ``able`` to take it
        for having all of that, their ``success``, and the ``share`` of all who take it. Only a
        generalised model gives that share, and a success by the strategy itself.
    by_pattern : DataFrame
        Under a generalised model, ``success`` and ``share`` for each pattern of the item's
        attributes.
    """

    table: pd.DataFrame
    by_pattern: pd.DataFrame

    def _parts(self) -> Iterator[Part]:
        yield (
            "The share of respondents with all that a strategy needs (able), their probability of "
            "a right answer (success), and the share of all respondents who take it (share)."
        )
        title = "Strategies"
        yield ShownTable(self.table, title, key="use", number_format="{:.3f}")
        yield Exported("by_pattern")
        if self.table["share"].isna().any():
            yield Notes(["Only a generalised model, such as gms-acdm, says who takes which."])
        else:
            yield Notes(["Nobody's strategy was observed: the shares follow from the model."])


@takes(Fit)
@one_blas_thread()
def strategy_use(fit: Fit) -> StrategyUse:
    """Give each strategy's success, and the share of respondents who take it.

    Parameters
    ----------
    fit : Fit
        Of a Q-matrix with a row for each strategy.

    Returns
    -------
    StrategyUse

    Raises
    ------
    UnavailableError
        If no item has several strategies.
    """
    values = over_covariates(fit.estimates)
    model, q = values.model, values.model.q
    if not q.strategies:
        raise UnavailableError("No item has strategies: give the Q-matrix a column 'strategy'.")
    if not fit.n:
        raise UnavailableError("No respondent has any response.")
    rows, by_pattern = [], []
    for at in (at for at in model.display_order if model.steps[at].name in q.strategies):
        step, of_class = model.steps[at], model.latent_groups.of_class[at]
        sizes = fit.group_sizes * [step.serves(group) for group in range(model.n_groups)]
        weights = sizes @ values.proportions / sizes.sum()
        own = values.probabilities[step.latent_groups]
        for label, needs in zip(*q.strategies[step.name], strict=True):
            successes, shares = _of_strategy(step, own, needs)
            able = weights * (model.classes.profiles >= needs).all(axis=1)
            figures = (
                able.sum(),
                able @ successes[of_class] / able.sum(),
                weights @ shares[of_class],
            )
            names = ", ".join(compress(q.attributes, needs))
            rows.append((step.label, label, names, *figures))
            by_pattern += _by_pattern(model, step, label, successes, shares)
    return StrategyUse(
        pd.DataFrame(rows, columns=["item", "strategy", "needs", "able", "success", "share"]),
        pd.DataFrame(by_pattern, columns=["item", "strategy", "pattern", "success", "share"]),
    )


def _of_strategy(
    step: Step, probabilities: Floats, needs: tuple[int, ...]
) -> tuple[Floats, Floats]:
    """Per latent group: the strategy's success, and the share who take it."""
    if not (mix := step.design.mix):
        return probabilities, np.full_like(probabilities, np.nan)
    which = step.design.model.vectors.index(tuple(needs[k] for k in step.attributes))
    coefficients = mix.coefficients(probabilities)
    return mix.successes(coefficients)[:, which], mix.shares(coefficients)[:, which]


def _by_pattern(
    model: Model, step: Step, label: str, successes: Floats, shares: Floats
) -> list[tuple]:
    patterns, first = model.patterns(step) if step.design.mix else {}, step.latent_groups.start
    return [
        (step.label, label, pattern, successes[at - first], shares[at - first])
        for pattern, at in patterns.items()
    ]

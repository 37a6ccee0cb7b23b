"""Which wrong option of a multiple-choice item points to which gap."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cogdiag.arrays import Flags, Floats
from cogdiag.checks import takes
from cogdiag.data import QMatrix
from cogdiag.data.names import listing
from cogdiag.data.vectors import Vector
from cogdiag.diagnostics.wald import holm
from cogdiag.display import Exported, Part, Result, ShownTable
from cogdiag.errors import UnavailableError
from cogdiag.models.choices import chains_of, option_probabilities, options_of_groups
from cogdiag.models.draws import Draws
from cogdiag.models.steps import Step
from cogdiag.results.fit import Fit
from cogdiag.results.fitting import estimate
from cogdiag.threads import one_blas_thread
from cogdiag.uncertainty.covariance import Covariance
from cogdiag.uncertainty.methods import covariances_of
from cogdiag.uncertainty.reasons import FIXED, NOT_IDENTIFIED, ON_BOUND, intervals

LEVEL = 0.05
NO_OPTION = "none"
_TINY = 1e-20  # an imaginary step, whose effect is a derivative without any rounding error


@dataclass(frozen=True, eq=False, repr=False)
class Distractors(Result):
    """What the options of the multiple-choice items say about those who choose them.

    Attributes
    ----------
    table : DataFrame
        A row per wrong option. The Q-matrix says what its chooser ``has``, and that they lack at
        least one attribute of the ``gap``. Of all respondents, ``chosen`` choose it. The claim is
        true of ``if_chosen`` of those, and of ``if_other`` of those who choose another wrong
        option. ``p`` tests that the option draws more of its own group's wrong answers than of the
        group with no option in reach, and ``confirmed`` is that after Holm's correction.
    probabilities : DataFrame
        The probability of each ``option`` in each ``group``, with its standard error and 95%
        interval. A group is named after the coded options that speak to it.
    """

    table: pd.DataFrame
    probabilities: pd.DataFrame

    @property
    def headline(self) -> str:
        """How many of the coded wrong options do what the Q-matrix says."""
        coded = self.table[self.table["has"] != ""]
        if coded.empty:
            return "The Q-matrix codes no wrong option, so none points to a particular gap."
        if coded["p"].isna().all():
            return "The coded wrong options cannot be tested: that takes their standard errors."
        return (
            f"{coded['confirmed'].sum()} of the {len(coded)} coded wrong options are confirmed to "
            "point to the gap that the Q-matrix gives them."
        )

    @property
    def doubts(self) -> list[str]:
        """A sentence on the coded options whose choosers are no different from the others."""
        table = self.table
        idle = table[(table["if_chosen"] <= table["if_other"]) & ~table["confirmed"]]
        if idle.empty:
            return []
        names = listing(idle["item"] + "=" + idle["option"])
        return [f"Check what is coded for {names}: choosing it is no sign of that gap here."]

    def _parts(self) -> Iterator[Part]:
        yield self.headline
        yield (
            "Whoever chooses an option should have its attributes (has), and lack at least one of "
            "the others that the key needs (gap). That is true of if_chosen of them, and of "
            "if_other of those who choose another wrong option."
        )
        coded = self.table[self.table["has"] != ""]
        title = "Which option points to which gap"
        yield ShownTable(coded.reset_index(drop=True), title, key="gaps", number_format="{:.3f}")
        by_group = self.probabilities.pivot_table(
            "probability", ["item", "group"], "option", sort=False
        )
        shown = by_group[sorted(by_group.columns)].rename_axis(columns=None).reset_index()
        title = "Probability of each option, by the coded option that speaks to a respondent"
        yield ShownTable(shown, title, key="options", number_format="{:.2f}", most_rows=60)
        yield Exported("probabilities")


@takes(Fit)
@one_blas_thread()
def distractors(fit: Fit) -> Distractors:
    """Say which wrong option points to which gap, and whether the responses bear that out.

    Parameters
    ----------
    fit : Fit
        Of a Q-matrix with a row for each coded option.

    Returns
    -------
    Distractors

    Raises
    ------
    UnavailableError
        If no item has coded options.
    """
    if not fit.model.q.options:
        raise UnavailableError("No item has coded options: give the Q-matrix a column 'option'.")
    if not fit.n:
        raise UnavailableError("No respondent has any response.")
    values = fit.posterior.parameters
    draws = values.draws or Draws(
        values.model, values.probabilities[None], values.structure_params[None]
    )
    shown = tested = _items(fit)
    if fit.convergence and (fit.prior or fit.mixing):  # a prior would vouch for every option
        settings = replace(fit.settings, estimator="ml", prior=None)
        tested = _items(estimate(fit.model, fit.responses, settings, [fit.estimates]))
    drawn = {chain[0].label: chain for chain in chains_of(draws.model)}
    gaps = [_gaps(fit, draws, drawn[item.label]).assign(p=item.p_values()) for item in tested]
    tables = [item.table().sort_values(["group", "option"], key=_none_first) for item in shown]
    table = pd.concat(gaps, ignore_index=True)
    table["confirmed"] = holm(table["p"].to_numpy()) <= LEVEL
    return Distractors(table, pd.concat(tables, ignore_index=True))


def _items(fit: Fit) -> list["_Item"]:
    covariance = None
    with suppress(UnavailableError):
        covariance = covariances_of(fit, "full").latent_groups if fit.convergence else None
    return [_Item(fit, chain, covariance) for chain in chains_of(fit.model)]


def _gaps(fit: Fit, draws: Draws, chain: list[Step]) -> pd.DataFrame:
    """The claims that an item's wrong options make, and how often they hold over the draws."""
    model, key = draws.model, chain[0]
    labels, needs = model.q.options[model.q.items[key.item]]
    passing = np.stack([draws.probabilities[:, step.latent_groups] for step in chain])
    sizes = fit.group_sizes * [key.serves(group) for group in range(model.n_groups)]
    of_class = model.latent_groups.of_class[model.steps.index(key)]
    by_class = option_probabilities(passing)[1 : len(labels), :, of_class]
    joint = np.einsum("odc,dc->oc", by_class, sizes @ draws.proportions) / sizes.sum() / len(draws)
    within_reach = np.array([(model.classes.profiles >= own).all(axis=1) for own in needs])
    is_coded = np.array(needs).any(axis=1, keepdims=True)
    holds = np.where(is_coded, within_reach > within_reach[0], np.nan)[1:]
    others = joint.sum(axis=0) - joint
    with np.errstate(invalid="ignore"):  # an item may have only one wrong option
        if_other = (others * holds).sum(axis=1) / others.sum(axis=1)
    columns = {
        "item": key.label,
        "option": np.array(labels[1:], object),
        "has": [_named(model.q, own, ", ") for own in needs[1:]],
        "gap": [_named(model.q, needs[0] * np.less(own, needs[0]), " or ") for own in needs[1:]],
        "chosen": joint.sum(axis=1),
        "if_chosen": (joint * holds).sum(axis=1) / joint.sum(axis=1),
        "if_other": if_other,
    }
    return pd.DataFrame(columns)


def _none_first(labels: pd.Series) -> pd.Series:
    return labels.replace(NO_OPTION, "")


def _named(q: QMatrix, levels: Vector | np.ndarray, between: str) -> str:
    pairs = ((name, level) for name, level in zip(q.attributes, levels, strict=True) if level)
    return between.join(name if level == 1 else f"{name}>={level}" for name, level in pairs)


class _Item:
    """The estimates of one item's options, and their errors by the delta method."""

    def __init__(self, fit: Fit, chain: list[Step], covariance: Covariance | None) -> None:
        q, self._fit, self.label = fit.model.q, fit, chain[0].label
        self._options = q.options[q.items[chain[0].item]].labels
        self._own = options_of_groups(q, chain[0])
        self._places = np.r_[tuple(step.latent_groups for step in chain)]
        self._covariance = covariance and covariance[self._places]
        passing = fit.estimates.probabilities[self._places]
        nudged = passing[:, None] + 1j * _TINY * np.eye(len(passing))
        # Options x groups x a copy for each parameter, whose imaginary part is the derivative.
        by_step = nudged.reshape(len(chain), len(self._own), -1)
        self._chances = option_probabilities(by_step)[: len(self._options)]

    def _errors(self, values: np.ndarray) -> Floats:
        if self._covariance is None:
            return np.full(len(values), np.nan)
        return self._covariance.errors(values.imag / _TINY)

    def _resting_on(self, flagged: Flags) -> Flags:
        """Per group and option: whether its own step, or for the last the one before, is so."""
        by_step = flagged[self._places].reshape(-1, len(self._own))
        return np.vstack([by_step, by_step[-1:]])[: len(self._options)].T.ravel()

    def table(self) -> pd.DataFrame:
        chances = self._chances.swapaxes(0, 1).reshape(-1, self._chances.shape[2])
        model, estimates, errors = self._fit.model, chances[:, 0].real, self._errors(chances)
        names = ["+".join(np.compress(own, self._options)) or NO_OPTION for own in self._own]
        columns = {
            "item": self.label,
            "group": np.repeat(names, len(self._options)),
            "option": np.tile(self._options, len(names)),
            "probability": estimates,
        }
        if self._covariance is None:
            return pd.DataFrame(columns)
        causes = {
            FIXED: self._resting_on(np.equal(*model.bounds)),
            ON_BOUND: self._resting_on(model.on_bound(self._fit.estimates.probabilities)),
        }
        causes[ON_BOUND] &= estimates < 1e-3
        causes[NOT_IDENTIFIED] = np.isnan(errors)
        critical_value = self._covariance.critical_value
        return pd.DataFrame(columns | intervals(estimates, errors, critical_value, causes))

    def p_values(self) -> Floats:
        """One-sided, per wrong option; NaN unless it has a group to itself, and a rival."""
        p, wrong = np.full(len(self._options) - 1, np.nan), self._chances[1:]
        if self._covariance is None or len(wrong) < 2:
            return p
        shares = wrong / wrong.sum(axis=0)
        groups, options = np.nonzero(self._own[:, 1:] & (self._own.sum(axis=1) == 1)[:, None])
        # On the logit scale a share next to 0 or 1 cannot pass for a precise one.
        logits = np.log(shares / (1 - shares))
        gaps = logits[options, groups] - logits[options, 0]
        z = gaps[:, 0].real / self._errors(gaps).clip(min=1e-300)
        both = self._covariance.p_values(z)
        p[options] = np.where(z > 0, both / 2, 1 - both / 2)
        return p

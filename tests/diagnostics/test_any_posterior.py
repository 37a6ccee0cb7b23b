"""The diagnostics on a second posterior, which shares no code with enumeration or the engine."""

from dataclasses import fields
from functools import cache, cached_property
from itertools import product

import numpy as np
import pandas as pd
import pytest
from features import inputs
from small_tests import enumerated_joint

import cogdiag as cd
from cogdiag.diagnostics.attribute_overlap import attribute_correlations, total_score
from cogdiag.diagnostics.dif_design import design_effects
from cogdiag.errors import UnavailableError
from cogdiag.likelihood.posterior import Posterior

CASES = [
    ("missing", "blank rows", "weights", "clusters", "groups", "hierarchy"),
    ("levels", "graded", "freed items", "dina"),
    ("declared levels", "gdm"),
]


class BruteForce(Posterior):
    """Bayes' rule on the public tables, a row and a profile at a time. It keeps them to itself."""

    def __init__(self, fit, order=slice(None)):
        super().__init__(fit.estimates, fit.sample)
        names = [fit.model.groups[g] if fit.model.groups else None for g in fit.sample.groups]
        joints = [
            enumerated_joint(fit.estimates, row, group)
            for (_, row), group in zip(fit.responses.to_frame().iterrows(), names, strict=True)
        ]
        self._profiles = np.array([list(map(int, label)) for label in joints[0]])
        joint = np.array([list(each.values()) for each in joints])[order]
        self._table = joint / joint.sum(axis=1, keepdims=True)

    @property
    def marginals(self):
        return self._table @ self.model.classes.reaching(self._profiles)

    @property
    def modal_profiles(self):
        return self._profiles[self._table.round(12).argmax(axis=1)]

    @property
    def tied(self):
        return (self._table > self._table.max(axis=1, keepdims=True) - 1e-12).sum(axis=1) > 1

    @property
    def expected_answers(self):
        rows, sample = np.arange(len(self._table)), self.sample
        return np.vstack(
            [
                self.of_latent_groups(step, rows).T * sample.weights @ (binary[:, None] == [0, 1])
                for step, binary in zip(self.model.steps, sample.binary.T, strict=True)
            ]
        )

    def draw(self, rng, count=1):
        drawn = [rng.choice(len(row), count, p=row) for row in self._table]
        return self._profiles[np.transpose(drawn)]

    def of_patterns(self, attributes, rows):
        own = self._profiles[:, None, list(attributes)]
        return self._table[rows] @ (own == self.patterns(attributes).profiles).all(axis=2)

    def right_answers(self, rows, items):
        top = np.ones((len(rows), len(self._profiles)))
        by_step = zip(self.model.steps, self.model.latent_groups_of(self._profiles), strict=True)
        for step, latent_groups in by_step:
            served = np.array([step.serves(group) for group in self.sample.groups[rows]])
            rates = self.parameters.probabilities[step.latent_groups][latent_groups]
            top[served & (items == step.item)] *= rates
        return (self._table[rows] * top).sum(axis=1)


def with_posterior(fit, posterior):
    other = cd.Fit(**{each.name: getattr(fit, each.name) for each in fields(fit)})
    assert isinstance(cd.Fit.posterior, cached_property) and other.plug_in is other
    vars(other)["posterior"] = posterior
    return other


@cache
def both(names):
    responses, q, keywords = inputs(names, 120)
    fit = cd.fit(responses, q, plug_in=True, threads=1, **keywords)
    return fit, with_posterior(fit, BruteForce(fit))


@pytest.mark.parametrize("names", CASES)
def test_both_posteriors_answer_alike(names):
    exact, brute = (fit.posterior for fit in both(names))
    rows = np.array([90, 3, 3, 41])
    groups = [None, *range(exact.model.n_groups)]
    for attributes, group in product([(1,), (0, 2), (0, 1, 2)], groups):
        for ask in (
            lambda each: each.of_patterns(attributes, rows),  # noqa: B023
            lambda each: each.pattern_sizes(attributes, group),  # noqa: B023
            lambda each: np.vstack(each.pattern_counts(attributes, group)),  # noqa: B023
        ):
            np.testing.assert_allclose(ask(exact), ask(brute), atol=1e-9)
    pairs = rows, np.array([14, 9, 2, 9])
    np.testing.assert_allclose(exact.right_answers(*pairs), brute.right_answers(*pairs), atol=1e-9)
    np.testing.assert_allclose(exact.expected_answers, brute.expected_answers, atol=1e-9)
    np.testing.assert_allclose(exact.latent_group_sizes(0), brute.latent_group_sizes(0), atol=1e-9)


def test_counts_under_draws_add_up_the_posteriors_under_draws():
    responses, q, keywords = inputs(("dina",), 120)
    fit = cd.fit(responses, q, threads=1, **keywords)
    sizes = fit.posterior.pattern_sizes((1,))
    assert sizes[1] == pytest.approx(fit.mastery["A2"].sum())
    assert sizes[1] != pytest.approx(fit.plug_in.mastery["A2"].sum())


DIAGNOSTICS = {
    "item fit": lambda fit: cd.item_fit(fit).table,
    "person fit": lambda fit: cd.person_fit(fit).table,
    "attribute accuracy": lambda fit: cd.accuracy(fit).table.iloc[1:, :2],
    "correlations": attribute_correlations,
    "total score": lambda fit: total_score(fit).attributes,
    "PVAF": lambda fit: cd.validate_q(fit, "pvaf").pvaf,
    "evidence": lambda fit: cd.validate_q(with_wrong_entry(fit)).changes["log10_bf"],
}


def with_wrong_entry(fit):
    """The same kind of posterior, for a Q-matrix that has something to mend."""
    q = fit.model.q.to_frame()
    q.loc["i1"] = [0, 0, 1]
    wrong = cd.fit(fit.responses, q, "dina", plug_in=True, starts=1, threads=1)
    return with_posterior(wrong, BruteForce(wrong)) if type(fit.posterior) is BruteForce else wrong


@pytest.mark.parametrize("names", CASES[:2])
@pytest.mark.parametrize("name", DIAGNOSTICS)
def test_diagnostics_need_only_the_interface(name, names):
    expected, found = (pd.DataFrame(DIAGNOSTICS[name](fit)) for fit in both(names))
    assert expected.notna().any(axis=None)
    pd.testing.assert_frame_equal(found, expected, atol=1e-7)


def test_dif_under_a_design_and_agreement_need_only_the_interface():
    fit, other = both(CASES[0])
    effects = [design_effects(each, "i10", ((0,), (1,))) for each in (fit, other)]
    assert effects[0].size
    np.testing.assert_allclose(*effects, rtol=1e-6)
    assert cd.agreement(fit, other).profile == pytest.approx(1)


def test_whole_profiles_are_judged_by_draws():
    exact, drawn = map(cd.accuracy, both(CASES[0]))
    assert drawn.test == pytest.approx(exact.test, abs=0.004)
    assert drawn.consistency == pytest.approx(exact.consistency, abs=0.004)
    assert drawn.retest is None and "come from draws" in str(drawn)


@cache
def with_other_rows_posteriors():
    fit, _ = both(CASES[1])
    return fit, with_posterior(fit, BruteForce(fit, np.arange(120) // 3))


@pytest.mark.parametrize("name", sorted(set(DIAGNOSTICS) - {"evidence"}))
def test_a_rows_posterior_comes_from_the_fit(name):
    """A posterior that does not follow from each row's own responses must change the result."""
    fit, other = with_other_rows_posteriors()
    expected, found = (pd.DataFrame(DIAGNOSTICS[name](each)) for each in (fit, other))
    assert (found - expected).abs().max(axis=None) > 0.01


def test_what_needs_every_class_says_so():
    _, other = both(CASES[1])
    reason = "needs the probability of every class"
    absolute = cd.absolute_fit(other)
    assert absolute.m2 is None and reason in absolute.reason and absolute.srmsr > 0
    for name in ("entropy", "profiles", "matrix"):
        with pytest.raises(UnavailableError, match=reason):
            getattr(cd.accuracy(other), name)

"""What is sampled one attribute at a time, beside sums over every profile and a grid of traits."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import chisquare, multivariate_normal
from small_tests import q_frame, with_gaps

from cogdiag.data import as_qmatrix
from cogdiag.models.attributewise.choosing import traits_of
from cogdiag.models.attributewise.model import TraitModel
from cogdiag.models.specify import specify
from cogdiag.results.attributewise.fit import TraitCalibration

ROWS = "1000 0100 0010 0001 1100 0110 0011 1011"
CASES = {
    "plain": {},
    "hierarchy": {"hierarchy": [("A4", "A1"), ("A4", "A2"), ("A1", "A3"), ("A2", "A3")]},
    "levels": {"levels": {"A2": 3}, "model": "gdm", "hierarchy": [("A2", "A1")]},
    "two traits": {"traits": {"x": ["A1", "A4"], "y": ["A2", "A3"]}},
    "groups": {"groups": ["a", "b"]},
    "graded": {"graded": {"i5": 2, "i8": 3}},
}


def calibration(graded=None, traits=None, model="gdina", **options):
    q, rng = as_qmatrix(q_frame(ROWS), graded=graded), np.random.default_rng(1)
    built = TraitModel.of(specify(q, model, structure="2pl", **options), *traits_of(q, traits))
    probabilities = (
        0.15 + 0.7 * built.mastered_share + rng.uniform(-0.1, 0.1, built.n_latent_groups)
    )
    values = built.structure.split(built.structure.neutral())
    values = values._replace(
        intercepts=rng.uniform(-1, 1.5, values.intercepts.shape),
        slopes=rng.uniform(0.5, 2.5, values.slopes.shape),
    )
    return TraitCalibration(built, probabilities, built.structure.joined(values))


def proportions(truth, group):
    """Every profile and its probability, from the public table of coefficients."""
    table, classes = truth.structure_coefficients, truth.model.classes
    column = f"intercept [{group}]" if group else "intercept"
    names = list(table["trait"].unique()) if "trait" in table else [None]
    grid = np.array(list(product(np.linspace(-4, 4, 33), repeat=len(names))))
    correlation = table["trait_loading"].iloc[0] ** 2 if len(names) > 1 else 0
    weights = multivariate_normal(cov=correlation + (1 - correlation) * np.eye(len(names))).pdf(
        grid
    )
    profiles, shares = np.array(list(product(*map(range, classes.levels)))), []
    for profile in profiles:
        given = weights / weights.sum()
        for row in table.to_dict("records"):
            k, level = classes.attributes.index(row["attribute"]), row["level"]
            needs = [a for a, b in classes.hierarchy if b == k]
            is_open = all(profile[a] >= min(level, classes.levels[a] - 1) for a in needs)
            rate = (
                expit(row[column] + row["slope"] * grid[:, names.index(row.get("trait"))]) * is_open
            )
            if profile[k] >= level - 1:
                given = given * (rate if profile[k] >= level else 1 - rate)
        shares.append(given.sum())
    return profiles[np.array(shares) > 0], np.array([share for share in shares if share > 0])


def score_chances(truth, profiles):
    """For each item: its scores x profiles."""
    q, by_pattern = truth.model.q, truth.probabilities_by_item()
    found = {item: [np.ones(len(profiles))] for item in q.items}
    for label, needs in zip(q.row_labels, q.entries, strict=True):
        seen = profiles[:, needs > 0]
        passing = np.array([by_pattern[label]["".join(map(str, each))] for each in seen])
        *lower, reaching = found[item := label.split(":")[0]]
        found[item] = [*lower, reaching * (1 - passing), reaching * passing]
    return {item: np.array(each) for item, each in found.items()}


@pytest.mark.parametrize("case", CASES)
def test_mastery_and_predictions_are_the_exact_ones(case):
    truth = calibration(**CASES[case])
    x, items = truth.simulate(300, seed=2).responses, list(truth.model.q.items)
    x[items] = with_gaps(x[items], 0.4)
    x = x.dropna(subset=items, how="all")
    fit = truth.evaluate(x, **({"groups": "group"} if "group" in x else {}))
    priors = {group: proportions(truth, group) for group in truth.model.groups or [None]}
    profiles = next(iter(priors.values()))[0]
    chances, posteriors = score_chances(truth, profiles), []
    for _, row in x.iterrows():
        likelihoods = [chances[item][int(score)] for item, score in row[items].dropna().items()]
        joint = priors[row.get("group")][1] * np.prod(likelihoods, axis=0)
        posteriors.append(joint / joint.sum())
    pairs = {
        "mastery": (fit.mastery, np.array(posteriors) @ truth.model.classes.reaching(profiles)),
        "predictions": (
            fit.predict(),
            np.array(posteriors) @ np.array([chances[i][-1] for i in items]).T,
        ),
    }
    for name, (found, exact) in pairs.items():
        errors = found.to_numpy() - exact
        assert np.abs(errors).mean() < 0.02, name  # the Monte Carlo error of one respondent
        assert np.abs(errors.mean(axis=0)).max() < 0.006, name  # and no bias on any column


@pytest.mark.parametrize("case", ["hierarchy", "levels", "two traits"])
def test_simulated_profiles_have_their_probabilities(case):
    truth = calibration(**CASES[case])
    profiles, shares = proportions(truth, None)
    counts = truth.simulate(20_000).profiles.value_counts()
    counts = counts.reindex(pd.MultiIndex.from_arrays(profiles.T), fill_value=0).to_numpy()
    assert counts.sum() == 20_000
    assert chisquare(counts, 20_000 * shares).pvalue > 1e-3


def test_a_result_does_not_depend_on_who_else_is_scored():
    truth = calibration(**CASES["two traits"])
    x = with_gaps(truth.simulate(40).responses, 0.3)
    whole, part = truth.evaluate(x), truth.evaluate(x.iloc[[7, 3], ::-1])
    pd.testing.assert_frame_equal(part.respondents(), whole.respondents().iloc[[7, 3]])

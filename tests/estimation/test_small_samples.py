from itertools import product

import numpy as np
import pytest
from small_tests import dina_data, q_frame, with_gaps

import cogdiag as cd


def test_a_prior_on_one_item_is_shown_and_moves_that_item():
    responses, q = dina_data(40, noise=0.35)
    plain = cd.fit(responses, q, "dina")
    fit = cd.fit(
        responses,
        q,
        "dina",
        prior=cd.Prior(items={"i1": {"guess": (301, 701), "slip": (101, 901)}}),
    )
    assert "no prior" in str(plain)
    assert "own Beta priors on i1" in str(fit)
    assert fit.guess_slip.loc["i1", ["guess", "slip"]].tolist() == pytest.approx(
        [0.3, 0.1], abs=0.015
    )
    assert np.count_nonzero(fit.prior.answers) == 4
    assert fit.loglik == pytest.approx(fit.calibration.evaluate(responses).loglik)
    assert fit.loglik < plain.loglik


def test_a_beta_prior_gives_the_posterior_mode():
    responses, q = dina_data(200, "1 1 1 1")
    fit = cd.fit(responses, q, prior=cd.Prior(guess=(3, 9), classes=6), tolerance=1e-10)
    lacks = 1 - fit.plug_in.mastery.A1
    assert fit.guess_slip.guess.i1 == pytest.approx((lacks @ responses.i1 + 2) / (lacks.sum() + 10))
    assert fit.class_proportions["0"] == pytest.approx((lacks.sum() + 5) / 210)


def test_an_improper_prior_is_refused():
    with pytest.raises(cd.CogdiagError, match="at least 1"):
        cd.fit(*dina_data(40), prior=cd.Prior(guess=(0.5, 2)))


def squared_errors(n, guesses, tops, **options):
    errors, q = [], q_frame()
    for seed in range(40):
        rng, items = np.random.default_rng(seed), {}
        for item, size in q.sum(axis=1).items():
            low, high, effects = (
                rng.uniform(*guesses),
                rng.uniform(*tops),
                rng.dirichlet([1] * size),
            )
            patterns = product((0, 1), repeat=size)
            items[item] = {
                "".join(map(str, a)): low + (high - low) * (effects @ a) ** 2 for a in patterns
            }
        shares = dict(zip((f"{c:03b}" for c in range(8)), rng.dirichlet([5] * 8), strict=True))
        truth = cd.Calibration.from_probabilities(q, items, shares)
        found = cd.fit(truth.simulate(n, seed)[0], q, starts=1, **options).estimates
        errors.append(np.mean((found.probabilities - truth.probabilities) ** 2))
    return np.array(errors)


def test_the_learnt_prior_is_worth_twice_the_respondents():
    items = (0.05, 0.4), (0.6, 0.97)
    shrunk = squared_errors(100, *items, prior="auto")
    assert shrunk.mean() < squared_errors(200, *items, monotone=False).mean()


@pytest.mark.parametrize(
    ("n", "items"), [(5000, [(0.05, 0.4), (0.6, 0.97)]), (200, [(0.7, 0.85), (0.95, 0.99)])]
)
def test_the_learnt_prior_costs_nothing(n, items):
    cost = squared_errors(n, *items, prior="auto") - squared_errors(n, *items)
    assert cost.mean() < 2 * cost.std() / np.sqrt(len(cost))  # none beyond Monte Carlo error


@pytest.mark.parametrize(("method", "rule"), [("conjunctive", all), ("disjunctive", any)])
def test_nonparametric_classification_against_enumeration(method, rule):
    responses, q = dina_data(30, "100 010 110 011 111 101", noise=0.3)
    responses = with_gaps(responses, 0.1)
    result = cd.classify_nonparametric(responses, q, method)
    for at, row in responses.iterrows():
        distances = {
            profile: sum(
                x != rule(np.array(profile)[q.loc[item] == 1]) for item, x in row.dropna().items()
            )
            for profile in product((0, 1), repeat=3)
        }
        nearest = [
            profile for profile, each in distances.items() if each == min(distances.values())
        ]
        assert tuple(result.assigned[at]) == min(nearest, key=lambda a: (sum(a), [-k for k in a]))
        assert (result.n_nearest[at], result.tied[at]) == (len(nearest), len(nearest) > 1)
        assert result.distance[at] == min(distances.values())


def test_the_general_form_learns_which_items_are_disjunctive():
    q = q_frame("100 010 001 " + "110 011 101 " * 4)
    profiles = np.random.default_rng(0).integers(0, 2, (100, 3))
    held, needed = profiles @ q.to_numpy().T, q.sum(axis=1).to_numpy()
    ideal = np.where(np.arange(15) % 2, held == needed, held > 0)
    responses = ideal ^ (np.random.default_rng(1).random(ideal.shape) < 0.05)
    right = {
        method: (cd.classify_nonparametric(responses, q, method).assigned == profiles).all(1).mean()
        for method in ("general", "conjunctive", "disjunctive")
    }
    assert right["general"] > 0.9 > max(right["conjunctive"], right["disjunctive"])

"""Items with several strategies: MS-DINA and the generalised models."""

import io
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import cogdiag as cd
from cogdiag.data import as_qmatrix
from cogdiag.engine.mstep import allocate_work, maximize
from cogdiag.errors import InputError
from cogdiag.models.constraints import item_constraints
from cogdiag.models.nesting import why_not_nested
from cogdiag.models.specify import specify

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ALONE = "".join(
    f"b{k}{j},1,{','.join(row)}\n" for k, row in enumerate(["100", "010", "001"]) for j in "123"
)
TEXT = f"item,strategy,A1,A2,A3\ns1,x,1,1,0\ns1,y,0,1,1\ns2,x,1,0,0\ns2,y,0,0,1\n{ALONE}"
Q = pd.read_csv(io.StringIO(TEXT))
INVERSE = {"llm": expit, "rrum": np.exp}
# The coefficients of s1 and of s2.
COUNTS = {"msdina": 4, "rdina": 4, "rdino": 4, "dina": 6, "dino": 6, "acdm": 7, "llm": 7, "rrum": 7}


def name_of(kind, power=1):
    return kind if kind == "msdina" else f"gms-{kind}:{power}"


def by_formula(kind, power, d, pattern):
    """Item s1 under Ma and Guo's model; `d` has its coefficients by name."""
    a, each = dict(zip(["A1", "A2", "A3"], map(int, pattern), strict=True)), []
    for needs in (["A1", "A2"], ["A2", "A3"]):
        if kind in ("acdm", "llm", "rrum"):
            rise = sum(d[k] * a[k] for k in needs)
        else:
            gate = (min if kind.endswith("dina") else max)(a[k] for k in needs)
            rise = gate * d.get("e", d.get(f"e {':'.join(needs)}"))
        each.append(INVERSE.get(kind, float)(d["intercept"] + rise))
    p = np.array(each)
    return p.max() if kind == "msdina" else (p ** (power + 1)).sum() / (p**power).sum()


@cache
def sample(name, n=1500):
    data = cd.simulate(Q, n, name, guess=0.15, slip=0.15, between="even", missing=0.05, seed=1)
    return data, cd.fit(data.responses, Q, name)


@pytest.mark.parametrize(("kind", "power"), [*((kind, 1) for kind in COUNTS), ("llm", 3)])
def test_the_coefficients_give_the_probabilities_and_are_recovered(kind, power):
    data, fit = sample(name_of(kind, power))
    assert fit.n_params == COUNTS[kind] + 2 * 9 + 7
    table = fit.coefficients()
    d = table.query("item == 's1'").set_index("term").estimate
    for pattern, p in fit.estimates.probabilities_by_item()["s1"].items():
        assert p == pytest.approx(by_formula(kind, power, d, pattern), abs=1e-7)
    z = (table.estimate - data.calibration.coefficients().estimate) / table.se
    assert np.abs(z.to_numpy()).max() < 3.5
    assert cd.absolute_fit(fit).p > 0.001


@pytest.mark.parametrize("kind", ["dina", "dino", "acdm", "llm", "rrum"])
@pytest.mark.parametrize("seed", range(3))
def test_the_m_step_ends_no_lower_than_a_general_optimiser(kind, seed):
    model, rng = specify(as_qmatrix(Q).select(["s1"]), kind), np.random.default_rng(seed)
    (step,), (items, point) = model.steps, item_constraints(model)
    mix, totals = step.design.mix, rng.uniform(5, 200, len(point))
    right = totals * (0.1 + 0.8 * model.mastered_share + rng.normal(0, 0.2, len(point))).clip(0, 1)
    maximize(
        items, 1, np.column_stack([totals - right, right]).ravel(), point, *allocate_work(items)
    )

    def loss(p):
        return -(right @ np.log(p) + (totals - right) @ np.log(1 - p))

    least, most = mix.link.of(np.array([1e-4, 1 - 1e-4]))
    start = np.append(mix.link.of(np.array(0.3)), np.full(mix.terms.shape[2] - 1, 0.1))
    best = minimize(
        lambda d: loss(mix.probabilities(d).clip(1e-9, 1 - 1e-9)) / 100,
        start,
        method="SLSQP",
        bounds=[(least, None)] + [(0, None)] * (len(start) - 1),
        constraints={"type": "ineq", "fun": lambda d: most - mix.terms[-1] @ d},
        tol=1e-12,
    )
    assert loss(point) == pytest.approx(100 * best.fun, abs=1e-4)
    found = mix.coefficients(point)
    assert mix.probabilities(found) == pytest.approx(point, abs=1e-7)
    nudges = 1e-6 * np.eye(len(found))
    slopes = [(mix.probabilities(found + h) - mix.probabilities(found - h)) / 2e-6 for h in nudges]
    assert step.design.jacobian(point) == pytest.approx(np.transpose(slopes), abs=1e-6)


def test_it_has_the_peers_parameters_and_at_least_its_likelihood(shared):
    folder = shared / "data" / "strategies"
    fit = cd.fit(folder / "responses.csv", folder / "q.csv", "acdm", plug_in=True)
    assert (fit.model.title, fit.n_params) == ("GMS-ACDM", 16)
    assert 64686.9 < fit.deviance < 64687.123
    assert cd.strategy_use(fit).table.share.tolist() == pytest.approx([0.486, 0.514], abs=0.005)


def test_the_sampler_agrees_with_the_likelihood_in_a_large_sample():
    _, fit = sample(name_of("llm"))
    draws, errors = fit.chains.draws.probabilities, cd.standard_errors(fit).items.se
    own = fit.model.steps[-2].latent_groups
    assert np.abs(draws.mean(axis=0) - fit.estimates.probabilities)[own].max() < 0.03
    assert draws.std(axis=0)[own].mean() == pytest.approx(errors[:8].mean(), rel=0.25)
    mix = fit.model.steps[-2].design.mix
    assert mix.probabilities(mix.coefficients(draws[7, own])) == pytest.approx(draws[7, own])


def test_nesting():
    models = {name: specify(as_qmatrix(Q), name) for name in ("gdina", "dina", "acdm")}
    models |= {name: specify(as_qmatrix(Q), name) for name in ("msdina", "gms-rdina")}
    nested = {
        (small, large)
        for small in models
        for large in models
        if small != large and not why_not_nested(models[small], models[large])
    }
    assert nested == {("gms-rdina", "dina")} | {(n, "gdina") for n in models if n != "gdina"}


def test_a_saved_calibration_scores_alike_and_anchors_a_later_fit(tmp_path):
    data, fit = sample(name_of("llm", 3))
    fit.calibration.save(path := tmp_path / "model.json")
    for copy in (cd.load(path), pickle.loads(pickle.dumps(fit.calibration))):
        assert copy.model.title == "GMS-LLM (s = 3)"
        pd.testing.assert_frame_equal(copy.evaluate(data.responses).mastery, fit.mastery)
    anchored = cd.fit(data.responses, Q, "dina", fixed=fit.calibration.select(["s1"]))
    assert anchored.n_params == 3 + 2 * 9 + 7
    assert np.isfinite(anchored.mastery).all(axis=None)


@pytest.mark.usefixtures("short_chains")
@pytest.mark.parametrize(("name", "title"), [("msdina", "MS-DINA"), ("gms-acdm:1", "GMS-ACDM")])
def test_analyze_finds_the_model(name, title):
    data, _ = sample(name)
    result = cd.analyze(data.responses, Q, models=["dina", "acdm"], structure="saturated")
    assert list(result.fits) == ["G-DINA", "MS-DINA", "GMS-DINA", "GMS-ACDM"]
    assert result.recommended == title
    assert result.statistics["strategies"].table.needs.tolist() == ["A1, A2", "A2, A3", "A1", "A3"]


def test_dif_is_tested_on_the_coefficients():
    data, _ = sample(name_of("acdm"))
    groups = np.arange(len(data.responses)) % 2
    responses = data.responses.assign(s2=data.responses.s2.mask(np.arange(len(groups)) % 6 == 1, 0))
    found = cd.dif(responses, Q, groups, "acdm").table.set_index("item")
    assert (found.index[found.flagged].tolist(), found.df.s1) == (["s2"], 4)


def test_what_has_no_meaning_is_refused():
    responses = sample("msdina")[0].responses
    for keywords, message in [
        ({"model": "nida"}, "NIDA cannot take"),
        ({"model": "msdina:2"}, "selection parameter"),
        ({"model": "acdm", "bounds": {"s1": {"guess": (0, 0.2)}}}, "fixed but not bounded"),
        ({"graded": {"s1": 2}}, "cannot be graded"),
    ]:
        with pytest.raises(InputError, match=message):
            cd.fit(responses, Q, **keywords)
    for old, new, message in [
        ("s2,y,0,0,1", "s2,y,1,0,0", "need the same"),
        ("s2,y,0,0,1", "s2,y,0,0,0", "needs no attribute"),
        ("s1,y,0,1,1", "s1,y,0,2,1", "different levels"),
    ]:
        with pytest.raises(InputError, match=message):
            as_qmatrix(pd.read_csv(io.StringIO(TEXT.replace(old, new))))

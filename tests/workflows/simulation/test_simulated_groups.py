import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

import cogdiag as cd
from cogdiag.cli.app import app
from cogdiag.data import as_qmatrix
from cogdiag.workflows.simulation.qmatrices import with_errors

Q = cd.random_q(12, 3)
SEVERAL = Q.index[Q.sum(axis=1) > 1][0]


def test_groups_differ_as_stated_and_in_nothing_else():
    dif = {"item1": -0.1, "item2": {"guess": 0.2, "slip": 0.1}}
    data = cd.simulate(Q, 80_000, "dina", groups=[3, 1], impact={"base_rate": 0.3}, dif=dif)
    group = data.responses["group"]
    assert group.value_counts().to_dict() == {"1": 60_000, "2": 20_000}
    np.testing.assert_allclose(data.profiles.groupby(group).mean().T, [[0.5, 0.3]] * 3, atol=0.01)
    expected = {"item1": [0.1, 0.7], "item2": [0.4, 0.7], "item3": [0.2, 0.8]}
    for item, attribute in zip(expected, Q, strict=True):
        rates = data.responses[item].groupby([group, data.profiles[attribute]]).mean()
        np.testing.assert_allclose(rates, [0.2, 0.8, *expected[item]], atol=0.015)


def test_values_in_ranges_are_the_same_for_all_groups():
    data = cd.simulate(Q, 9, groups=3, base_rate=(0.2, 0.8), impact={"correlation": 0})
    truth = data.calibration
    rates = truth.proportions @ truth.model.classes.profiles
    np.testing.assert_allclose(rates, rates[[0, 0, 0]], atol=1e-6)
    assert not np.allclose(truth.proportions[0], truth.proportions[1])


@pytest.mark.parametrize("model", ["acdm", "llm", "rrum"])
def test_an_item_with_dif_keeps_its_form_and_can_be_saved(model, tmp_path):
    truth = cd.simulate(Q, 9, model, groups=2, dif={SEVERAL: {"guess": 0.15}}).calibration
    truth.save(tmp_path / "truth.json")
    table = cd.load(tmp_path / "truth.json").guess_slip
    np.testing.assert_allclose(table.loc[f"{SEVERAL} [2]", ["guess", "slip"]].tolist(), [0.35, 0.2])
    step = next(each for each in truth.model.steps if 1 in each.groups)
    on_scale = step.design.model.link.of(truth.probabilities[step.latent_groups])
    assert np.linalg.lstsq(step.design.matrix, on_scale)[1] < 1e-20


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"dif": {"item1": 0.1}}, "needs groups"),
        ({"groups": 1}, "from 2 up"),
        ({"groups": [1, 0]}, "two or more shares"),
        ({"groups": [1000, 1]}, "would be empty"),
        ({"groups": 2, "dif": {"item99": 0.1}}, "item99"),
        ({"groups": 2, "dif": {"item1": {"gues": 0.1}}}, "Did you mean 'guess'"),
        ({"groups": 2, "dif": {"item1": 0.1}, "model": "nida"}, "cannot have DIF"),
        ({"groups": 2, "impact": {"guess": 0.1}}, "unknown key 'guess'"),
        ({"groups": 2, "occasions": 2}, "cannot go with occasions"),
    ],
)
def test_mistakes_are_named(keywords, message):
    with pytest.raises(cd.CogdiagError, match=message):
        cd.simulate(Q, 50, **keywords)


def test_the_command_simulates_the_same_groups(tmp_path):
    options = "--groups 0.7,0.3 --impact base_rate=0.3 --dif item1=-0.1,item2.slip=0.2"
    command = f"simulate --items 12 --attributes 3 -n 200 {options} -o".split()
    assert CliRunner().invoke(app, [*command, str(tmp_path)]).exit_code == 0
    dif = {"item1": -0.1, "item2": {"slip": 0.2}}
    data = cd.simulate(Q, 200, groups=[0.7, 0.3], impact={"base_rate": 0.3}, dif=dif)
    written = pd.read_csv(tmp_path / "responses.csv", index_col="id")
    np.testing.assert_array_equal(written, data.responses.astype(int))


@pytest.mark.parametrize("keywords", [{}, {"groups": 2}, {"occasions": 2}])
def test_both_ways_to_simulate_give_one_kind_of_result(keywords):
    first = cd.simulate(Q, 20, **keywords)
    second = first.calibration.simulate(10 if "groups" in keywords else 20)
    assert type(first) is type(second)
    for data in (first, second):
        responses, profiles = data
        assert responses is data.responses is data[0] and profiles is data.profiles is data[-1]
        assert_frame_equal(data.q, Q)
        assert "rows of responses to 12 items" in str(data)
    assert first.responses.dtypes.equals(second.responses.dtypes)
    assert first.profiles.index.equals(second.profiles.index)


@pytest.mark.parametrize(("kind", "change"), [("add", 1), ("remove", -1)])
def test_errors_in_q_can_go_one_way(kind, change):
    q = as_qmatrix(Q)
    for seed in range(20):
        changes = with_errors(q, 0.08, np.random.default_rng(seed), kind).entries - q.entries
        assert changes[changes != 0].tolist() == [change] * 3
    with pytest.raises(cd.CogdiagError, match="this Q-matrix allows"):
        with_errors(q, 0.9, np.random.default_rng(0), kind)

"""Multiple-choice items whose wrong options carry information (MC-DINA)."""

import io
import json
import pickle
from functools import cache
from itertools import product
from math import log, prod

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import cogdiag as cd
from cogdiag.cli.app import app
from cogdiag.data import Responses, as_qmatrix
from cogdiag.errors import InputError, LimitError, UnavailableError
from cogdiag.uncertainty import bootstrap

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TEXT = """item,option,A1,A2,A3
m1,A*,1,1,0
m1,B,1,0,0
m1,D,0,1,0
m2,C,0,1,1
m2,A,0,0,1
m3,B,1,1,1
m3,A,1,0,0
m3,C,0,0,1
m4,D,1,0,0
b1,,1,0,0
b2,,0,1,0
b3,,0,0,1
b4,,0,1,0
b5,,0,0,1
b6,,1,0,1
"""


def table(text=TEXT):
    return pd.read_csv(io.StringIO(text))


Q = table()


@cache
def simulated(n=800, missing=0.1):
    return cd.simulate(Q, n, "dina", guess=0.25, slip=0.2, missing=missing, seed=3)


@cache
def fitted():
    return cd.fit(simulated().responses, Q, "dina")


def speaking_to(item, profile):
    """de la Torre's rule, from the Q-matrix as the user wrote it."""
    rows = Q[Q.item == item]
    needs = dict(zip(rows.option.str.strip("*"), rows[["A1", "A2", "A3"]].to_numpy(), strict=True))
    reached = {option: each.sum() for option, each in needs.items() if (profile >= each).all()}
    if (key := next(iter(needs))) in reached:
        return key
    return "+".join(sorted(o for o in reached if reached[o] == max(reached.values()))) or "none"


def test_the_likelihood_is_that_of_a_multinomial_in_each_latent_group():
    fit, responses = fitted(), simulated().responses.head(25)
    options = cd.distractors(fit).probabilities.set_index(["item", "group", "option"]).probability
    assert options.groupby(["item", "group"]).sum().to_numpy() == pytest.approx(1)
    ends, shares, q = fit.guess_slip, fit.estimates.class_proportions, Q.set_index("item")

    def chance(item, response, profile):
        if item.startswith("m"):
            return options[item, speaking_to(item, profile), response]
        able = (profile >= q.loc[item].iloc[1:].to_numpy()).all()
        right = 1 - ends.slip[item] if able else ends.guess[item]
        return right if response else 1 - right

    expected = 0
    for _, row in responses.iterrows():
        joint = (
            shares["".join(map(str, profile))]
            * prod(chance(*answer, np.array(profile)) for answer in row.dropna().items())
            for profile in product((0, 1), repeat=3)
        )
        expected += log(sum(joint))
    assert fit.estimates.evaluate(responses).loglik == pytest.approx(expected, abs=1e-9)
    # m3 has a group for those who can reach both A and C.
    assert fit.n_params == 3 * (4 + 3 + 5 + 2) + 2 * 6 + 7


def test_it_has_the_peers_parameters_and_at_least_its_likelihood(shared):
    folder = shared / "data" / "options"
    fit = cd.fit(folder / "responses.csv", folder / "q.csv")
    assert (fit.model.title, fit.n_params) == ("MC-DINA", 91)
    assert 71292.3 < fit.deviance < 71292.511
    assert "the first was taken as the key" in fit.notes[0]


def test_the_true_probabilities_are_recovered_within_their_errors():
    fit = cd.fit(simulated(6000).responses, Q, "dina", plug_in=True)
    found = cd.distractors(fit)
    rows = found.probabilities.query("group != 'A+C'")
    own = np.where(rows.group == "none", 0.25, np.where(rows.group == rows.option, 0.8, 0.2 / 3))
    z = (rows.probability - own) / rows.se
    assert ((rows.lower < own) & (own < rows.upper)).mean() > 0.85
    assert 0.7 < z.std() < 1.3
    assert found.table.query("has != ''").confirmed.all()


def test_the_table_says_which_option_points_to_which_gap():
    found = cd.distractors(fitted())
    row = found.table.set_index(["item", "option"]).loc["m1", "B"]
    assert (row.has, row.gap) == ("A1", "A2")
    data = simulated(6000)
    holds = (data.profiles.A1 == 1) & (data.profiles.A2 == 0)
    assert row.if_chosen == pytest.approx(holds[data.responses.m1 == "B"].mean(), abs=0.1)
    assert row.if_other == pytest.approx(holds[data.responses.m1.isin([*"CD"])].mean(), abs=0.05)
    assert not found.doubts


def test_an_option_that_is_coded_wrongly_is_not_confirmed():
    swapped = table(TEXT.replace("m2,A,", "m2,B,"))
    found = cd.distractors(cd.fit(simulated().responses, swapped, "dina", plug_in=True))
    assert found.table.query("has != '' and not confirmed").option.tolist() == ["B"]
    assert "'m2=B'" in found.doubts[0]


def test_a_prior_confirms_no_option_that_the_responses_do_not():
    responses = simulated().responses
    shrunk = cd.distractors(cd.fit(responses, Q, "dina", prior="auto", plug_in=True))
    np.testing.assert_allclose(shrunk.table.p, cd.distractors(fitted()).table.p, atol=1e-4)
    assert "cannot be tested" in cd.distractors(fitted().estimates.evaluate(responses)).headline


@pytest.mark.usefixtures("short_chains")
def test_options_that_nobody_chose_do_no_harm():
    responses = simulated().responses.head(40).assign(m1="A", m2=["C", "A"] * 20, m4="D")
    fit = cd.fit(responses, Q, "dina")
    assert np.isfinite(fit.mastery).all(axis=None)
    found = cd.distractors(fit)
    assert (
        "m4" not in set(found.table.item) and not found.table.query("item == 'm1'").confirmed.any()
    )
    assert "nan" not in str(found).lower()


def test_wrong_options_add_to_the_accuracy_as_much_as_is_claimed():
    fit, data = fitted(), simulated()
    right = (fit.classify() == data.profiles).all(axis=1).mean()
    assert cd.accuracy(fit).test == pytest.approx(right, abs=0.04)
    assert cd.accuracy(fit.calibration).test == pytest.approx(right, abs=0.04)
    scores_alone = fit.calibration.evaluate(Responses(fit.responses.scores, fit.model.q.items))
    assert right > (scores_alone.classify() == data.profiles).all(axis=1).mean() + 0.05


def test_neither_order_nor_spelling_changes_the_fit():
    responses = (
        simulated().responses.astype(object).map(lambda x: x.lower() if x in [*"ABCD"] else x)
    )
    marked = Q.assign(option=Q.option.mask(Q.item == "m4", "D*"))
    other = cd.fit(responses.iloc[::-1, ::-1], marked.iloc[::-1, [0, 1, 4, 3, 2]], "dina")
    assert other.loglik == pytest.approx(fitted().loglik, abs=1e-6)
    pd.testing.assert_frame_equal(other.mastery.iloc[::-1, ::-1], fitted().mastery, atol=1e-6)


def test_long_tables_and_lists_of_skills_give_the_same():
    lists = Q.assign(skills=[";".join(Q.columns[2:][row > 0]) for row in Q.iloc[:, 2:].to_numpy()])
    long = simulated().responses.astype(object).rename_axis("id").reset_index()
    long = long.melt("id", var_name="item", value_name="response").dropna()
    fit = cd.fit(long, lists[["item", "option", "skills"]], "dina")
    assert fit.loglik == pytest.approx(fitted().loglik, abs=1e-6)


def test_a_wrong_answer_without_a_known_option_counts_only_as_wrong():
    known = fitted().estimates
    new = pd.DataFrame({"m1": ["E", None, "B", "A"]})
    mastery = known.evaluate(new, blanks="wrong").mastery
    assert mastery.iloc[0].tolist() == mastery.iloc[1].tolist() != mastery.iloc[2].tolist()
    rows = cd.distractors(fitted()).probabilities.query("item == 'm1' and option == 'A'")
    key = rows.set_index("group").probability
    shares = known.class_proportions
    right = sum(p * key[speaking_to("m1", np.array([*map(int, a)]))] for a, p in shares.items())
    assert known.evaluate(new.head(1)).loglik == pytest.approx(log(1 - right))


def test_the_key_comes_from_a_star_the_answer_key_or_the_most_attributes():
    tied = table("item,option,A1,A2\ni,B,1,0\ni,A,0,1\nj,,1,1\n")
    assert as_qmatrix(tied).options["i"].labels == ("B", "A")
    assert "'i'" in as_qmatrix(tied).notes[0]
    keyed = as_qmatrix(tied, key={"i": "a"})
    assert (keyed.options["i"].labels, keyed.notes) == (("A", "B"), ())
    assert as_qmatrix(keyed.as_table()).options == keyed.options
    with pytest.raises(InputError, match="none of the options"):
        as_qmatrix(tied, key={"i": "C"})
    with pytest.raises(InputError, match="answer key of item 'm1' is not 'A'"):
        fitted().estimates.evaluate(simulated().responses, key={"m1": "B"})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("i,A*,1,0\ni,B*,0,1", "2 options marked"),
        ("i,A,1,0\ni,a,0,1\ni,B,1,1", "two rows for one option"),
        ("i,A,1,0\ni,,0,1", "names no option"),
        ("i,A*,0,0\ni,B,1,1", "key that needs no attribute"),
    ],
)
def test_mistakes_in_the_q_matrix_are_named(rows, message):
    with pytest.raises(InputError, match=message):
        as_qmatrix(table(f"item,option,A1,A2\n{rows}\n"))


def test_an_attribute_may_still_be_called_choice_or_strategy():
    q = as_qmatrix(table("item,choice,strategy\ni,1,0\nj,0,1\nk,1,1\n"))
    assert (q.attributes, q.options, q.strategies) == (("choice", "strategy"), {}, {})


def test_free_text_is_refused_before_it_makes_hundreds_of_steps():
    q = table("item,option,A1\ni,Paris*,1\n")
    with pytest.raises(LimitError, match="limit is 26"):
        cd.fit(pd.DataFrame({"i": ["Paris", *(f"town {n}" for n in range(40))]}), q)


def test_scores_do_not_pass_for_numbered_options():
    q = table("item,option,A1,A2\ni,3,1,1\ni,1,1,0\n")
    with pytest.raises(InputError, match="look like scores"):
        cd.fit(pd.DataFrame({"i": [0, 1, 1, None]}), q)


def test_simulated_items_keep_to_letters_or_to_numbers():
    q = table("item,option,A1,A2\ni,B,1,1\ni,A,1,0\nj,3,1,1\nj,1,0,1\nk,C*,1,0\n")
    responses = cd.simulate(q, 200).responses
    assert [set(responses[item]) for item in "ijk"] == [{*"ABC"}, {1, 3}, {*"ABC"}]


def test_options_may_need_different_levels():
    q = table("item,option,A1\n" + "".join(f"i{j},A,2\ni{j},B,1\ni{j},C,0\n" for j in range(6)))
    data = cd.simulate(q, 1500, guess=0.2, slip=0.1)
    fit = cd.fit(data.responses, q, plug_in=True)
    assert fit.n_params == 6 * 3 * 2 + 2
    assert (fit.classify() == data.calibration.evaluate(data.responses).classify()).mean().A1 > 0.98


@pytest.mark.parametrize("seed", range(4))
def test_groups_that_only_wrong_options_tell_apart_keep_their_meaning(seed):
    rows = "".join(f"i{j},A,1,1\ni{j},B,1,0\ni{j},C,0,1\ni{j},D,0,0\n" for j in range(8))
    data = cd.simulate(q := table(f"item,option,A1,A2\n{rows}"), 400, seed=seed)
    fit = cd.fit(data.responses, q, seed=seed, plug_in=True)
    best = data.calibration.evaluate(data.responses).classify()
    assert (fit.classify() == best).all(axis=1).mean() > 0.9


def test_a_saved_calibration_scores_alike_and_anchors_a_later_fit(tmp_path):
    fit = fitted()
    fit.calibration.save(path := tmp_path / "model.json")
    for copy in (cd.load(path), pickle.loads(pickle.dumps(fit.calibration))):
        pd.testing.assert_frame_equal(copy.evaluate(simulated().responses).mastery, fit.mastery)
    later = fit.estimates.simulate(300).responses.astype({"m1": object}).replace({"m1": {"C": "E"}})
    anchored = cd.fit(later, Q, "dina", fixed=fit.calibration.select(["m1", "m3"]))
    assert anchored.n_params == fit.n_params - 3 * (4 + 5)
    assert anchored.estimates.probabilities_by_item()["m1=D"] == pytest.approx(
        fit.estimates.probabilities_by_item()["m1=D"]
    )
    assert np.isfinite(anchored.mastery).all(axis=None)
    with pytest.raises(InputError, match="other options or strategies"):
        cd.fit(later, table(TEXT.replace("m1,D,", "m1,C,")), fixed=path)
    content = json.loads(path.read_text("utf-8"))
    content["items"][0]["options"][1]["needs"] = {"A3": 1}
    path.write_text(json.dumps(content), "utf-8")
    with pytest.raises(InputError, match="do not suit"):
        cd.load(path)


def test_replicates_draw_their_own_options():
    fit = fitted()
    for draw in (bootstrap.simulated, bootstrap.resampled):
        again = fit.refit(responses=draw(fit, np.random.default_rng(0)))
        assert np.median(np.abs(again.estimates.probabilities - fit.estimates.probabilities)) < 0.06
        assert again.loglik == pytest.approx(fit.loglik, rel=0.03)


def test_fits_that_see_different_options_are_not_compared():
    plain = cd.fit(fitted().responses, fitted().model.q.to_frame(), "dina")
    with pytest.raises(UnavailableError, match="different options"):
        cd.lr_test(plain, fitted())


def test_dif_in_the_wrong_options_alone_is_found():
    responses = simulated(2000, 0).responses.astype({"m1": object})
    groups = np.arange(len(responses)) % 2
    responses.loc[groups == 1, "m1"] = responses.m1.replace({"B": "C", "C": "B"})
    found = cd.dif(responses, Q, groups, "dina").table.set_index("item")
    assert found.index[found.flagged].tolist() == ["m1"]
    assert (found.df.m1, found.unsigned.m1 < 0.06) == (12, True)


def test_a_study_keeps_the_options(tmp_path):
    fixed = {"q": Q, "model": "dina", "groups": 2, "dif": {"m1": 0.1}, "starts": 1}
    design = {"replications": 2, "fixed": fixed, "factors": {"n": [300, 5000]}}
    study = cd.run_study(design, tmp_path, workers=1)
    assert set(study.design.data(0, 0).responses.m1) == {*"ABCD"}
    small, large = study.summary["probability_rmse"]
    assert large < min(small / 2, 0.08)


@pytest.mark.usefixtures("short_chains")
def test_the_commands_simulate_analyze_and_score(tmp_path):
    def run(*words):
        result = CliRunner().invoke(app, [*map(str, words)])
        assert result.exit_code == 0, result.output

    Q.to_csv(tmp_path / "q.csv", index=False)
    data, out = tmp_path / "data", tmp_path / "out"
    run("simulate", tmp_path / "q.csv", "--n", 500, "--model", "dina", "-o", data)
    run("analyze", data / "responses.csv", data / "q.csv", "--models", "dina", "-o", out)
    assert "Which option points to which gap" in (out / "report.html").read_text("utf-8")
    gaps = pd.read_csv(out / "tables" / "distractors_gaps.csv").set_index(["item", "option"])
    assert gaps.gap["m2", "A"] == "A2"
    run("score", out / "model.json", data / "responses.csv", "-o", tmp_path / "mastery.csv")
    scored, first = (pd.read_csv(each / "mastery.csv") for each in (tmp_path, out))
    pd.testing.assert_frame_equal(scored, first)

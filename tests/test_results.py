"""Every public function gives one kind of result, whose columns have one spelling."""

import inspect
import json
import re
from functools import cache, cached_property
from typing import get_args, get_type_hints

import pandas as pd
import pytest
from features import inputs

import cogdiag as cd
from cogdiag.display import Result

FUNCTIONS = {
    name: getattr(cd, name) for name in cd.__all__ if inspect.isfunction(getattr(cd, name))
}
OTHER_SPELLINGS = re.compile(
    r"p_?val(ue)?|p_adj.*|.*_p_adjusted|adj_p|sd|std.*|stderr|standard_error|ci_.*|low|high|lo|hi"
    r"|stat|chi2|chisq|dof|skill|attr|attribute_name|item_name|coef|est|or"
)


@cache
def data():
    """Every name that a user gives is markup."""
    responses, q, _ = inputs((), 200)
    q = q.rename(index=lambda name: f"<i>{name}", columns=lambda name: f"<i>{name}")
    return responses.set_axis(q.index, axis=1), q


@cache
def fit(model="dina", **options):
    groups = ["<i>a", "<i>b"] * 100
    return cd.fit(*data(), model, groups=groups, starts=1, threads=1, **options)


def variables():
    kinds = pd.DataFrame({"<i>kind": ["<i>x", "<i>y", "<i>z", "<i>x"] * 50})
    return kinds, kinds


def bayes():
    return fit(estimator="bayes")


@cache
def repeated():
    responses, q = data()
    table = responses.assign(
        id=[f"<i>{at % 100}" for at in range(200)], when=["<i>1"] * 100 + ["<i>2"] * 100
    )
    options = {"id": "id", "occasion": "when", "groups": ["<i>a", "<i>b"] * 100, "plug_in": True}
    return cd.fit(table, q, "dina", starts=1, **options)


def with_rows_for(kind):
    """A fit whose last item has two options or strategies."""
    responses, q = data()
    table = pd.concat([q, q.iloc[[0]].set_axis(q.index[-1:])]).rename_axis("item").reset_index()
    table[kind] = [""] * (len(q) - 1) + ["<i>a", "<i>b"]
    if kind == "option":
        chosen = responses.iloc[:, -1].map({1: "<i>a", 0: "<i>b"}).mask(responses.index < 9, "<i>c")
        responses = responses.assign(**{q.index[-1]: chosen})
    return cd.fit(responses, table, "acdm", starts=1, plug_in=True)


CALLS = {
    "distractors": lambda: cd.distractors(with_rows_for("option")),
    "strategy_use": lambda: cd.strategy_use(with_rows_for("strategy")),
    "compare_growth": lambda: cd.compare_growth(repeated()),
    "drift": lambda: cd.drift(repeated()),
    "fit": fit,
    "load": lambda: fit().calibration,
    "check_q": lambda: cd.check_q(data()[1]),
    "classify_nonparametric": lambda: cd.classify_nonparametric(*data()),
    "agreement": lambda: cd.agreement(fit(), fit("gdina", plug_in=True)),
    "lr_test": lambda: cd.lr_test(fit(), fit("gdina", plug_in=True)),
    "select_item_models": lambda: cd.select_item_models(fit("gdina", plug_in=True)),
    "three_step": lambda: cd.three_step(fit(), *variables()),
    "loo": lambda: cd.loo(bayes()),
    "posterior_summary": lambda: cd.posterior_summary(bayes()),
    "predictive_checks": lambda: cd.predictive_checks(bayes(), 40),
}


def classes_returned(function):
    returned = get_type_hints(function)["return"]
    kinds = get_args(returned) or [returned]
    return [kind for kind in kinds if getattr(kind, "__module__", "").startswith("cogdiag")]


# Those of the workflows take too long to make here; their own tests show them.
MADE_HERE = [
    name
    for name, function in FUNCTIONS.items()
    if classes_returned(function) and ".workflows." not in function.__module__
]


def tables_of(result):
    for name in dir(result):
        kind = getattr(type(result), name, None)
        if name[0] != "_" and (kind is None or isinstance(kind, property | cached_property)):
            try:
                value = getattr(result, name)
            except cd.CogdiagError:
                continue
            if isinstance(value, pd.DataFrame):
                yield value


def test_whatever_class_a_public_function_returns_is_a_result():
    kinds = {kind for function in FUNCTIONS.values() for kind in classes_returned(function)}
    others = {kind.__name__ for kind in kinds if not issubclass(kind, Result)}
    assert len(kinds) > 20 and not others


@pytest.mark.parametrize("name", MADE_HERE)
def test_a_result_prints_shows_and_gives_plain_values(name):
    result = CALLS[name]() if name in CALLS else FUNCTIONS[name](fit())
    assert isinstance(result, Result) and type(result) in classes_returned(FUNCTIONS[name])
    text, html, values = str(result), result._repr_html_(), result.to_dict()
    assert text.strip() and not re.search(r"\b(nan|NaN|None)\b", text)
    assert not repr(result).startswith(f"{type(result).__name__}(")
    assert "<i>" not in html and html.count("&lt;i&gt;") >= len(set(re.findall(r"<i>\w+", text)))
    assert values and json.loads(json.dumps(values, allow_nan=False)) == values
    for table in tables_of(result):
        labels = map(str, [*table.columns, *table.index.names])
        assert not [label for label in labels if OTHER_SPELLINGS.fullmatch(label)]


def test_the_first_spelling_of_adjusted_p_still_selects_a_matrix():
    found = cd.residuals(fit())
    assert found.matrix(value="p_adjusted").equals(found.matrix(value="adjusted_p"))

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

import cogdiag as cd
from cogdiag.reporting import canvas
from cogdiag.reporting.plots.panels import Panel, pages
from cogdiag.workflows.demo import demo_data


@pytest.fixture(scope="module")
def fit():
    return cd.fit(*demo_data(600))


def lengths(ax):
    return [bar.get_width() for bars in ax.containers for bar in bars]


def test_bars_show_the_estimates(fit):
    assert lengths(cd.plot.prevalence(fit)) == pytest.approx(fit.prevalence.tolist())
    largest = fit.class_proportions.nlargest(3)
    ax = cd.plot.class_proportions(fit, most=3)
    assert lengths(ax) == pytest.approx(largest.tolist())
    assert [label.get_text() for label in ax.get_yticklabels()] == list(largest.index)


def test_item_bars_and_intervals_show_the_estimates(fit):
    own = Figure().add_subplot()
    assert cd.plot.item_probabilities(fit, own, items=["Best buy"]) is own
    table = cd.standard_errors(fit).items.query("item == 'Best buy'")
    panel, bars = (each for each in own.collections if isinstance(each, PolyCollection))
    floor, top = panel.get_paths()[0].get_extents().intervaly
    heights = [path.get_extents().height / (top - floor) for path in bars.get_paths()]
    assert heights == pytest.approx(table["probability"].tolist())
    lines = [each for each in own.collections if isinstance(each, LineCollection)][-1]
    ends = (np.array(lines.get_segments())[:, :, 1] - floor) / (top - floor)
    np.testing.assert_allclose(ends, table[["lower", "upper"]])
    assert [text.get_text() for text in own.texts] == ["Best buy", "2, 3", *table["pattern"]]


def test_a_mesa_marks_the_current_and_the_suggested_vector(fit):
    ax = cd.plot.mesa(cd.validate_q(fit), items="Mixing paint")
    labels = {text.get_position()[0]: text.get_text() for text in ax.texts}
    assert [labels[line.get_xdata()[0]] for line in ax.lines[-2:]] == ["0110", "0010"]


def test_the_heat_map_holds_each_pair_once(fit):
    result = cd.residuals(fit)
    shown = cd.plot.residual_heatmap(result).images[0].get_array().compressed()
    assert sorted(shown) == pytest.approx(sorted(result.pairs["correlation_z"]))


def test_a_profile_is_found_by_id_or_by_position(fit):
    for respondent in ("pupil-0008", 7):
        assert lengths(cd.plot.profile(fit, respondent)) == pytest.approx([*fit.mastery.iloc[7]])
    with pytest.raises(cd.CogdiagError, match="No respondent has the id"):
        cd.plot.profile(fit, "nobody")
    twice = fit.calibration.evaluate(fit.responses.take([0, 0]))
    with pytest.raises(cd.CogdiagError, match=r"rows \[0, 1\]"):
        cd.plot.profile(twice, "pupil-0001")


def test_long_names_that_differ_in_the_middle_stay_apart():
    responses, q = demo_data(200)
    long = {
        item: f"Mathematics autumn term question {at} of part B" for at, item in enumerate(q.index)
    }
    fit = cd.fit(responses.rename(columns=long), q.rename(index=long), "dina", starts=1)
    ticks = cd.plot.residual_heatmap(cd.residuals(fit)).get_xticklabels()
    assert [tick.get_text() for tick in ticks] == [f"Mathe…{at} of part B" for at in range(23)]
    alone = cd.plot.item_probabilities(fit, items=[12], errors=False)
    assert alone.texts[0].get_text() == "Mathe…12 of part B"


@given(st.lists(st.text("ab \n", max_size=30), unique=True, min_size=1), st.integers(8, 14))
def test_labels_are_short_and_all_different(middles, longest):
    labels = canvas.labels([f"{'x' * 9}{middle}{'y' * 9}" for middle in middles], longest)
    assert len(set(labels)) == len(middles)
    assert max(map(len, labels)) <= longest


@pytest.mark.parametrize("count", [1, 12, 56, 174, 1000])
def test_pages_hold_every_panel_once(count):
    panels = [Panel(f"item {at}", "", ["0", "1"]) for at in range(count)]
    assert [panel for page in pages(panels) for panel in panels[page]] == panels


def test_a_mesa_has_a_ring_only_where_a_change_is_suggested(fit):
    validation = cd.validate_q(fit)
    sound = validation.current.index.difference(validation.changes.index)[0]
    for items, rings in (([sound], 0), ([sound, "Mixing paint"], 1)):
        ax = cd.plot.mesa(validation, items=items)
        drawn = [line for line in ax.lines if line.get_fillstyle() == "none"]
        assert sum(len(line.get_xdata()) for line in drawn) == rings
        assert [text.get_text() for text in ax.get_legend().texts].count("suggested") == rings

"""Sweeps in a row, without returning to Python: with the parameters drawn too, or given."""

from math import log
from typing import NamedTuple

from numpy.random import Generator

from cogdiag.arrays import Floats, Ints
from cogdiag.engine.attributewise.collapsed_draws import Collapsed, SkillCells, draw_collapsed
from cogdiag.engine.attributewise.item_effects import AttributeItems, Effects, draw_effects
from cogdiag.engine.attributewise.person_draws import Cells, People, Skills, Tables, visit_people
from cogdiag.engine.attributewise.trait_draws import (
    TraitState,
    draw_traits_structure,
    fill_log_priors,
)
from cogdiag.engine.compiling import kernel, routine
from cogdiag.engine.item_blocks import ItemPrior, ItemState, fill_probabilities
from cogdiag.engine.item_draws import draw_hyperparameters, draw_items, draw_shifts
from cogdiag.engine.structure_draws import OWN_SLOPES


class Test(NamedTuple):
    """The respondents and what they answered."""

    cells: Cells
    skills: Skills
    latent_groups: Ints  # of each pattern of each step


class Layout(NamedTuple):
    """What drawing the parameters takes besides."""

    prior: ItemPrior
    by_attribute: AttributeItems
    by_skill: SkillCells


class Values(NamedTuple):
    """Where a chain's parameters are."""

    items: ItemState
    effects: Effects
    structure: TraitState
    collapsed: Collapsed
    probabilities: Floats
    counts: Floats  # working memory: latent groups x wrong and right
    probability_sums: Floats


class Plan(NamedTuple):
    """What a run of sweeps does."""

    begin: int
    end: int
    item_rounds: int
    prior_every: int  # the parameters of the items' prior move in one of so many sweeps
    collapse_every: int  # and each skill is integrated out in one of so many
    slopes: int
    n: float  # the sum of the weights
    draws_people: bool  # if not, only the parameters move, to suit the start
    tuning: bool


@routine
def _fill_log_likelihoods(test: Test, probabilities: Floats, tables: Tables) -> None:
    last = -1
    for pattern in range(len(test.latent_groups)):
        if test.latent_groups[pattern] != last:  # most of a DINA item's patterns are alike
            last = test.latent_groups[pattern]
            wrong, right = log(1.0 - probabilities[last]), log(probabilities[last])
        tables.log_likelihoods[2 * pattern] = wrong
        tables.log_likelihoods[2 * pattern + 1] = right


@routine
def _clear(values: Floats) -> None:
    for at in range(len(values)):
        values[at] = 0.0


@kernel
def score(
    test: Test, probabilities: Floats, traits: TraitState, tables: Tables, people: People, n: int
) -> None:
    """Make `n` sweeps over the respondents at these values."""
    _fill_log_likelihoods(test, probabilities, tables)
    fill_log_priors(traits, tables)
    for _ in range(n):
        visit_people(test.cells, test.skills, tables, people, True, False)


@kernel
def sweep(
    rng: Generator,
    test: Test,
    layout: Layout,
    values: Values,
    tables: Tables,
    people: People,
    plan: Plan,
) -> None:
    """Draw the respondents given the parameters, and the parameters given the respondents."""
    items, counts, probabilities = values.items, values.counts, values.probabilities
    prior, structure, own_slopes = layout.prior, values.structure, plan.slopes == OWN_SLOPES
    if not plan.draws_people:
        fill_probabilities(prior, items, probabilities)
    for number in range(plan.begin, plan.end):
        if plan.draws_people or number == 0:
            for each in (tables.answers, tables.tallies, counts):
                _clear(each)
            for trait in range(len(tables.products)):
                _clear(tables.products[trait])
            visit_people(test.cells, test.skills, tables, people, plan.draws_people, True)
            for place in range(len(tables.answers)):
                counts[2 * test.latent_groups[place // 2] + place % 2] += tables.answers[place]
        for _ in range(plan.item_rounds):
            draw_items(rng, prior, items, counts, probabilities, plan.tuning)
        if number % plan.prior_every == 0:
            draw_shifts(rng, prior, items, counts, probabilities, plan.tuning)
            draw_hyperparameters(rng, prior, items, plan.tuning)
            draw_effects(rng, prior, items, layout.by_attribute, values.effects, plan.tuning)
        draw_traits_structure(rng, structure, tables, plan.n, plan.slopes, plan.tuning)
        _fill_log_likelihoods(test, probabilities, tables)
        n_collapsed = len(test.skills.traits) if plan.draws_people else 0
        for skill in range(number % plan.collapse_every, n_collapsed, plan.collapse_every):
            draw_collapsed(
                rng,
                test.cells,
                test.skills,
                layout.by_skill,
                tables.log_likelihoods,
                people,
                structure,
                values.collapsed,
                skill,
                own_slopes,
                plan.tuning,
            )
        fill_log_priors(structure, tables)
        for at in range(len(probabilities)):
            values.probability_sums[at] += probabilities[at]


@kernel
def locate(cells: Cells, held: Ints, places: Ints) -> None:
    """Write each response's place in the table of likelihoods, if these cells are held."""
    for response in range(len(places)):
        places[response] = cells.places[response]
    for cell in range(len(held)):
        for entry in range(cells.first_entry[cell], cells.first_entry[cell + 1]):
            places[cells.responses[entry]] += held[cell] * cells.strides[entry]

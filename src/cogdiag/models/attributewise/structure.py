"""A higher-order structure of one or several traits, for classes that are never listed."""

from functools import cached_property
from itertools import chain
from math import log2
from typing import Any, NamedTuple, NoReturn

import numpy as np

from cogdiag.arrays import Flags, Floats, Ints
from cogdiag.engine import structure_draws
from cogdiag.engine.attributewise.person_draws import Skills
from cogdiag.engine.attributewise.trait_draws import HIGHEST_LOADING
from cogdiag.errors import UnavailableError
from cogdiag.interface import option
from cogdiag.models.classes import MOST_CLASSES, Classes
from cogdiag.models.links import expit
from cogdiag.models.structures.base import StructureTerm
from cogdiag.models.structures.stepwise import Stepwise

SLOPES = {
    "higher-order:rasch": structure_draws.FIXED_SLOPES,
    "higher-order:1pl": structure_draws.COMMON_SLOPE,
    "higher-order:2pl": structure_draws.OWN_SLOPES,
}
_WIDEST = 1e4  # of a slope or an intercept


class TraitValues(NamedTuple):
    """The parts of the parameter vector, or of each of a stack of them."""

    intercepts: Floats  # groups x skills
    slopes: Floats  # per skill
    loadings: Floats  # per trait; two traits correlate as the product of theirs


def needs_classes(classes: Classes, subject: str) -> UnavailableError:
    """Why something is absent from a model whose attributes are sampled one at a time."""
    remedy = ""
    if len(classes.levels) <= log2(MOST_CLASSES):
        remedy = f" With {option('structure', 'saturated')} or {option('plug_in', True)} they are."
    return UnavailableError(
        f"{subject} needs a list of all the latent classes, which are not listed where the "
        f"attributes are sampled one at a time.{remedy}"
    )


def _paths(links: list[tuple[int, int]]) -> tuple[Ints, Ints]:
    """Deal the linked skills into long paths: where each begins, and the skills on them."""
    needs: dict[int, list[int]] = {skill: [] for link in links for skill in link}
    for needed, needing in sorted(links):
        needs[needing].append(needed)
    height = dict.fromkeys(needs, 0)
    for needed, needing in sorted(links, reverse=True):
        height[needed] = max(height[needed], height[needing] + 1)
    by_end: dict[int, list[int]] = {}
    for skill in sorted(needs, key=lambda skill: (-height[skill], skill)):
        longest = max(needs[skill], key=lambda end: len(by_end.get(end, ())), default=-1)
        by_end[skill] = [*by_end.pop(longest, ()), skill]
    paths = by_end.values()
    return np.cumsum([0, *map(len, paths)]), np.fromiter(chain(*paths), np.int64)


class Traits(Stepwise):
    """Given its trait, a *skill*, one level of one attribute, has ``slope * trait + intercept``.

    Those are the log odds of reaching it, once what it needs is reached. Each group has intercepts
    of its own. The parameter vector holds those, every skill's slope, and with several traits their
    loadings.
    """

    has_trait = True
    key, caption = "higher_order", "Estimates of the attributes on their traits (logit scale)."

    def __init__(
        self,
        name: str,
        classes: Classes,
        n_groups: int,
        traits: tuple[str, ...],
        trait_of_attribute: tuple[int, ...],
    ) -> None:
        super().__init__(name, classes, n_groups)
        self.traits, self.slopes = traits, SLOPES[name]
        self.trait_of_skill = np.array([trait_of_attribute[k] for k, _ in self.attribute_levels])
        self.n_skills, self._n_loadings = (
            len(self.attribute_levels),
            len(traits) * (len(traits) > 1),
        )

    @cached_property
    def attribute_levels(self) -> list[tuple[int, int]]:
        """The skills, each after those that it needs, and otherwise by name."""
        classes = self.classes
        n_needed = np.count_nonzero(classes.implied, axis=1)
        order = sorted(classes.canonical_attributes, key=n_needed.__getitem__)
        return [(k, level) for k in order for level in range(1, classes.levels[k])]

    @cached_property
    def skill_of(self) -> dict[tuple[int, int], int]:
        """The position of each pair of an attribute and a level."""
        return {pair: at for at, pair in enumerate(self.attribute_levels)}

    @cached_property
    def skill_of_column(self) -> Ints:
        """The skill of each of `Classes.level_columns`."""
        return np.array([self.skill_of[pair] for pair in self.classes.level_columns])

    @cached_property
    def skills(self) -> Skills:
        """The skills as the sampler takes them."""
        levels, at = self.classes.levels, self.skill_of
        links = [(at[k, level - 1], at[k, level]) for k, level in at if level > 1]
        for needed, needing in self.classes.hierarchy:
            own = range(1, levels[needing])
            links += [(at[needed, min(n, levels[needed] - 1)], at[needing, n]) for n in own]
        ends, lists = np.array(sorted(set(links)), np.int64).reshape(-1, 2).T, []
        for owner, other in (ends[::-1], ends):
            order = owner.argsort(kind="stable")
            lists += [owner[order].searchsorted(np.arange(self.n_skills + 1)), other[order]]
        lists += _paths(links)
        return Skills(self.trait_of_skill, *lists)

    @cached_property
    def links(self) -> Ints:
        """Pairs of a skill and one that needs it, in the order of the second."""
        needing = np.arange(self.n_skills).repeat(np.diff(self.skills.first_needed))
        return np.column_stack([self.skills.needed, needing])

    @cached_property
    def linked(self) -> Ints:
        """The skills that need another, or that another needs."""
        return np.union1d(self.skills.needed, self.skills.needing)

    @property
    def n_params(self) -> int:
        n_slopes = (0, 1, self.n_skills)[self.slopes]
        return self.n_groups * self.n_skills + n_slopes + self._n_loadings - (self._n_loadings == 2)

    def split(self, params: Floats) -> TraitValues:
        """The parts of a parameter vector, or of draws x its entries."""
        intercepts, slopes, loadings = np.split(
            params, [self.n_groups * self.n_skills, (self.n_groups + 1) * self.n_skills], axis=-1
        )
        return TraitValues(
            intercepts.reshape(*params.shape[:-1], self.n_groups, self.n_skills),
            slopes,
            loadings if self._n_loadings else np.zeros((*params.shape[:-1], 1)),
        )

    def joined(self, values: TraitValues) -> Floats:
        """The parameter vector of these parts."""
        intercepts, slopes, loadings = values
        return np.concatenate([intercepts.ravel(), slopes, loadings[: self._n_loadings]])

    def with_average_group(self, rows: Floats) -> Floats:
        intercepts, shared = np.hsplit(rows, [self.n_groups * self.n_skills])
        return np.hstack([super().with_average_group(intercepts), shared])

    def _fill(self, intercept: float, slope: float, loading: float) -> Floats:
        counts = self.n_groups * self.n_skills, self.n_skills, self._n_loadings
        return np.repeat([intercept, slope, loading], counts)

    def bounds(self) -> tuple[Floats, Floats]:
        highest = self._fill(_WIDEST, _WIDEST, HIGHEST_LOADING)
        return -highest * self._fill(1, 0, 1), highest

    def neutral(self) -> Floats:
        return self._fill(0.0, 1.0, 0.7)

    def draw_profiles(self, params: Floats, groups: Ints, rng: np.random.Generator) -> Ints:
        """Draw a profile for each group code."""
        intercepts, slopes, loadings = self.split(params)
        shared, own = np.split(rng.standard_normal((len(groups), len(loadings) + 1)), [1], axis=1)
        traits = loadings * shared + np.sqrt(1 - loadings**2) * own
        held = np.empty((self.n_skills, len(groups)), bool)
        for at, trait in enumerate(self.trait_of_skill):
            rates = expit(intercepts[groups, at] + slopes[at] * traits[:, trait])
            held[at] = rng.random(len(groups)) < rates
        for needed, needing in self.links:
            held[needing] &= held[needed]
        return self.profiles_of(held.T)

    def profiles_of(self, held: Flags | Ints) -> Ints:
        """Rows x attributes (x draws), from rows x skills (x draws)."""
        counts = np.array(self.classes.levels) - 1
        in_columns = held[:, self.skill_of_column].view(np.int8)
        if counts.max() == 1:
            return in_columns
        return np.add.reduceat(in_columns, counts.cumsum() - counts, axis=1, dtype=np.int8)

    def terms(self) -> list[StructureTerm]:
        groups = range(self.n_groups) if self.n_groups > 1 else [None]
        terms = [
            StructureTerm(kind, group, (k,), level)
            for kind, group in [*(("intercept", group) for group in groups), ("slope", None)]
            for k, level in self.attribute_levels
        ]
        for trait in range(self._n_loadings):
            members = {
                self.attribute_levels[at][0] for at in np.flatnonzero(self.skills.traits == trait)
            }
            terms.append(StructureTerm("loading", None, tuple(sorted(members))))
        return terms

    def coefficients(self, params: Floats, groups: tuple[str, ...]) -> dict[str, Any]:
        (intercepts, slopes, loadings), order = self.split(params), self.skill_of_column
        attributes, levels = np.array(self.classes.level_columns).T
        columns = {"attribute": np.array(self.classes.attributes)[attributes], "level": levels}
        if self._n_loadings:
            traits = self.trait_of_skill[order]
            columns |= {"trait": np.array(self.traits)[traits], "trait_loading": loadings[traits]}
        names = [f"intercept [{group}]" for group in groups] if len(groups) > 1 else ["intercept"]
        return columns | {
            "slope": slopes[order],
            **dict(zip(names, intercepts[:, order], strict=True)),
        }

    def _unlisted(self, *_: Any, **__: Any) -> NoReturn:
        raise needs_classes(self.classes, "This")

    proportions = update = prior = from_draws = jacobian = _unlisted

"""True item probabilities, from guess and slip or from logit effects."""

from collections.abc import Mapping

import numpy as np

from cogdiag.arrays import Floats
from cogdiag.errors import InputError
from cogdiag.models.choices import chains_of, options_of_groups, step_probabilities
from cogdiag.models.coefficients import SHARED
from cogdiag.models.constraints import nearest_allowed
from cogdiag.models.design import ItemDesign
from cogdiag.models.links import LOGIT, expit
from cogdiag.models.model import LEAST_PROBABILITY, Model
from cogdiag.models.steps import ParameterBlock, Step
from cogdiag.models.strategy_mix import StrategyMix
from cogdiag.workflows.simulation.ranges import Ranges, Value, ranges, require_keys

LOGIT_KINDS = ("intercept", "main", "e", "interaction")


def _owners(model: Model, block: ParameterBlock) -> list[str]:
    """Whose coefficient each term is: an item's, an attribute's, or the whole test's."""
    return [
        owner.label if owner else ":".join(model.q.attributes[k] for k in term.positions) or SHARED
        for term, owner in zip(block.terms, block.owners, strict=True)
    ]


def _is_by_attribute(block: ParameterBlock) -> bool:
    """Whether all its terms give attributes, and not items, a guess and a slip."""
    return block.item_model.shared and 2 * len(block.attribute_ends()) == len(block.terms)


class FromGuessAndSlip:
    """Items that rise from their guess to one minus their slip, on their own model's scale.

    Where ties between the items rule that out, they come as near to it as the ties allow. A coded
    option gets one minus the slip from those to whom it speaks, and other options share the rest.
    """

    def __init__(
        self, model: Model, guess: Value | None, slip: Value | None, between: str | None
    ) -> None:
        if between not in ("random", "even"):
            raise InputError(f'between is "random" or "even", not {between!r}.')
        self.model, self.even = model, between == "even"
        self._by_attribute = [*map(_is_by_attribute, model.blocks)]
        owners = [
            _owners(model, block) if by_attribute else [step.label for step in block.steps]
            for block, by_attribute in zip(model.blocks, self._by_attribute, strict=True)
        ]
        self._keys = {step.label: chain[0] for chain in chains_of(model) for step in chain}
        owners = [[self._keys[n].label if n in self._keys else n for n in each] for each in owners]
        names = list(dict.fromkeys(name for each in owners for name in each))
        places = {name: at for at, name in enumerate(names)}
        self._places = [[places[name] for name in each] for each in owners]
        self.guess, self.slip = (
            ranges(what, given, names, (0, 1)) for what, given in (("guess", guess), ("slip", slip))
        )
        if (reversed_ := self.guess.high + self.slip.high > 1).any():
            raise InputError(
                f"guess + slip can exceed 1 for {names[reversed_.argmax()]}, so that mastery "
                "would lower success. Slip is the chance that a master fails."
            )
        has_between = any(step.design.n_latent_groups > 2 for step in model.steps)
        self.vary = self.guess.vary or self.slip.vary or (has_between and not self.even)

    def draw(self, rng: np.random.Generator) -> Floats:
        """The probability of each latent group."""
        ends = _bounded(np.array([self.guess.draw(rng), 1 - self.slip.draw(rng)]))
        parts, has_ties = [], False
        blocks = zip(self.model.blocks, self._places, self._by_attribute, strict=True)
        for block, places, by_attribute in blocks:
            link = block.item_model.link
            low, high = link.of(ends[:, places])
            if by_attribute:
                is_main = [term.kind == "main" for term in block.terms]
                parts.append(link.inverse(block.matrix @ np.where(is_main, high - low, low)))
                continue
            has_ties |= block.item_model.shared
            for step, guess, top in zip(block.steps, low, high, strict=True):
                if step.label in self._keys:
                    parts.append(self._of_options(step, guess, top))
                elif mix := step.design.mix:
                    parts.append(mix.probabilities(self._of_strategies(mix, guess, top, rng)))
                else:
                    parts.append(link.inverse(guess + (top - guess) * self._rise(step.design, rng)))
        probabilities = _bounded(np.concatenate(parts))
        return nearest_allowed(self.model, probabilities) if has_ties else probabilities

    def _of_options(self, step: Step, guess: float, top: float) -> Floats:
        own = options_of_groups(self.model.q, self._keys[step.label])
        own[0, 0] = True  # the first group has no option of its own, and guesses the key
        mass = np.append(guess, np.full(len(own) - 1, top))[:, None]
        n_own = own.sum(axis=1, keepdims=True)
        chances = np.where(own, mass / n_own, (1 - mass) / (own.shape[1] - n_own).clip(min=1))
        return step_probabilities(chances.T)[step.option]

    def _of_strategies(
        self, mix: StrategyMix, guess: float, top: float, rng: np.random.Generator
    ) -> Floats:
        """Coefficients with which the best strategy reaches the top, as does any with one term."""
        whole = mix.terms[-1, :, 1:]
        sizes = (whole * whole.sum(axis=1, keepdims=True)).max(axis=0)
        effects = 1 / sizes if self.even or sizes.max() == 1 else rng.exponential(1 / sizes)
        return np.append(guess, (top - guess) * effects / (whole @ effects).max())

    def _rise(self, design: ItemDesign, rng: np.random.Generator) -> Floats:
        """How far each latent group lies from the lowest (0) to the highest (1); monotone."""
        if self.even or design.n_latent_groups == 2:
            return design.even_rise
        if not design.is_saturated:
            sums = design.matrix @ rng.exponential(size=len(design.terms))
            return (sums - sums[0]) / (sums[-1] - sums[0])
        rise = np.empty(design.n_latent_groups)
        rising = np.lexsort((rng.random(design.n_latent_groups), design.mastered_share))
        rise[rising] = 0, *np.sort(rng.random(design.n_latent_groups - 2)), 1
        return rise


class FromEffects:
    """Items whose logits are sums of an intercept, main effects and interactions, or `e`."""

    def __init__(self, model: Model, effects: Mapping[str, Value]) -> None:
        kinds = (term.kind for block in model.blocks for term in block.terms)
        require_keys("effects", effects, list(dict.fromkeys([*LOGIT_KINDS, *kinds])))
        self.model = model
        self._ranges = [self._of_block(block, effects) for block in model.blocks]
        self.vary = any(each.vary for each in self._ranges)

    def _of_block(self, block: ParameterBlock, effects: Mapping[str, Value]) -> Ranges:
        design = block.steps[0].design
        is_linear = design.is_saturated or design.model.link is LOGIT
        if not is_linear or design.model.order != "patterns":
            raise InputError(
                f"{design.model.title} does not add effects on the logit scale. "
                "Give guess and slip instead."
            )
        ends = []
        for term, owner in zip(block.terms, _owners(self.model, block), strict=True):
            if term.kind not in effects:
                raise InputError(f"{design.model.title} needs {term.kind!r} among the effects.")
            ends.append(ranges(f"effects.{term.kind}", effects[term.kind], [owner], (-20, 20)))
        return Ranges(*np.hstack(ends))

    def draw(self, rng: np.random.Generator) -> Floats:
        """The probability of each latent group."""
        pairs = zip(self.model.blocks, self._ranges, strict=True)
        return _bounded(expit(np.concatenate([b.matrix @ each.draw(rng) for b, each in pairs])))


def _bounded(probabilities: Floats) -> Floats:
    return probabilities.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)

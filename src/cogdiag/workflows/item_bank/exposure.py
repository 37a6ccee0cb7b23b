"""Hold items back at random, so that none goes to more than a share of the respondents.

Each item is open to a respondent with a probability of its own (Sympson and Hetter, 1985), which is
tuned beforehand by simulation. Live sessions therefore need no shared record.
"""

from functools import lru_cache

import numpy as np

from cogdiag import progress
from cogdiag.arrays import Flags, Floats
from cogdiag.data.names import listing
from cogdiag.engine.item_bank.sittings import GIVEN
from cogdiag.errors import InputError
from cogdiag.interface import option
from cogdiag.workflows.item_bank.adaptive_test import AdaptiveTest, Sittings, batches
from cogdiag.workflows.item_bank.bank import Bank
from cogdiag.workflows.item_bank.respondents import simulated

# Rounds of tuning: how often an item at the limit is given in each, and the share of a full step
# that follows. The last steps are partial, so that their errors average out.
_ROUNDS = (*[(60, 1.0)] * 12, *[(150, 0.7)] * 4, (500, 0.7), (500, 0.5), (500, 0.4), (700, 0.3))
_MOST_PER_ROUND = 20_000
_MOST_RISE = 1.5
_AIM = 0.92  # of the limit, which leaves room for the error of the tuning
_MOST_EXCESS = 1.15  # of the limit; chance does not take an item that far in the last round


def held_back(test: AdaptiveTest, group: int, n: int, rng: np.random.Generator) -> Flags:
    """So many new respondents of a group x the items."""
    if test.max_exposure is None:
        return np.zeros((n, test.contents.n_items), bool)
    return rng.random((n, test.contents.n_items)) >= _openness(test, group, test.max_exposure)


@lru_cache(maxsize=16)
def _openness(test: AdaptiveTest, group: int, limit: float) -> Floats:
    """Each item's chance of being open. It starts at the limit, which is safe, and is raised."""
    bank, rng = test.banks[group].at_means(), np.random.default_rng(0)
    common, aim = list(test.contents.common), _AIM * limit
    openness = np.full(test.contents.n_items, aim)
    sizes = [min(round(each / limit), _MOST_PER_ROUND) for each, _ in _ROUNDS]
    with progress.task("Tuning the exposure", sum(sizes)) as advance:
        for n, (_, step) in zip(sizes, _ROUNDS, strict=True):
            openness[common] = 1
            exposure = _exposure(test, bank, openness, n, rng, advance)
            change = np.minimum(aim / exposure.clip(min=1e-9), _MOST_RISE)
            openness = (openness * change**step).clip(aim, 1)
    exposure[common], openness[common] = 0, 1
    if (over := np.flatnonzero(exposure > _MOST_EXCESS * limit)).size:
        names = listing((test.calibration.model.q.items[at] for at in over), 3)
        raise InputError(
            f"With this bank, length and constraints, exposure cannot be kept under {limit:g}: "
            f"{names} would go to up to {exposure.max():.0%} of respondents. "
            f"Raise {option('max_exposure')}, shorten the test, or loosen the constraints."
        )
    return openness


def _exposure(
    test: AdaptiveTest,
    bank: Bank,
    openness: Floats,
    n: int,
    rng: np.random.Generator,
    advance: progress.Advance,
) -> Floats:
    uses = np.zeros(len(openness))
    for batch in batches(bank, n):
        size = batch.stop - batch.start
        sittings = Sittings(test, bank, rng.random((size, len(openness))) >= openness)
        for _ in sittings.run(simulated(bank, size, rng)[-1]):
            advance(0)
        uses += np.count_nonzero(sittings.status == GIVEN, axis=0)
        advance(size)
    return uses / n

"""A simulated mathematics test, to try the analysis on."""

from itertools import product

import numpy as np
import pandas as pd

from cogdiag.results.fit import Calibration

TITLE = "A simulated mathematics test"
DESCRIPTION = (
    "The pupils and their answers are simulated. One Q-matrix entry is wrong on purpose: "
    "the item on mixing paint does not need Decimals."
)

_ATTRIBUTES = {"F": "Fractions", "D": "Decimals", "R": "Ratios", "E": "Equations"}
_DIFFICULTIES = np.array([-0.9, -0.4, 0.2, 0.7])
_WRONG_ENTRY = "Mixing paint", "Decimals"
# What each item needs, and how: all of it, any of it, or each attribute adding its part.
_ITEMS = {
    "Add fractions": ("F", min),
    "Simplify a fraction": ("F", min),
    "Compare fractions": ("F", min),
    "Round a decimal": ("D", min),
    "Order decimals": ("D", min),
    "Multiply decimals": ("D", min),
    "Share in a ratio": ("R", min),
    "Equal ratios": ("R", min),
    "Mixing paint": ("R", min),
    "Solve for x": ("E", min),
    "Balance the scales": ("E", min),
    "Think of a number": ("E", min),
    "Fraction to decimal": ("FD", min),
    "Number line": ("FD", max),
    "Scale a recipe": ("FR", min),
    "Part of a class": ("FR", max),
    "Half of x": ("FE", min),
    "Best buy": ("DR", np.mean),
    "Exchange rate": ("DR", min),
    "Taxi fare": ("DE", np.mean),
    "Map scale": ("RE", np.mean),
    "Similar triangles": ("RE", min),
    "Sale price": ("FDR", np.mean),
    "Journey time": ("DRE", min),
}


def demo_data(n: int = 1500, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Simulated responses, indexed by id, and a Q-matrix that has one wrong entry."""
    rng = np.random.default_rng(seed)
    rows = [[int(letter in needs) for letter in _ATTRIBUTES] for needs, _ in _ITEMS.values()]
    q = pd.DataFrame(rows, pd.Index(_ITEMS, name="item"), list(_ATTRIBUTES.values()))
    probabilities = {}
    for item, (needs, combine) in _ITEMS.items():
        guess, top = rng.uniform(0.08, 0.25), rng.uniform(0.80, 0.94)
        probabilities[item] = {
            "".join(map(str, pattern)): guess + (top - guess) * combine(pattern)  # type: ignore[operator]
            for pattern in product((0, 1), repeat=len(needs))
        }
    responses, _ = Calibration.from_probabilities(q, probabilities, _proportions()).simulate(
        n, seed
    )
    responses.index = pd.Index([f"pupil-{number:04}" for number in range(1, n + 1)], name="id")
    q.loc[_WRONG_ENTRY] = 1
    return responses, q


def _proportions() -> dict[str, float]:
    """Attributes that go together, as they do among pupils of three levels of ability."""
    mastery = 1 / (1 + np.exp(_DIFFICULTIES - np.array([[-1.5], [0], [1.5]])))
    return {
        "".join(map(str, profile)): np.where(profile, mastery, 1 - mastery).prod(axis=1).mean()
        for profile in product((0, 1), repeat=len(_ATTRIBUTES))
    }

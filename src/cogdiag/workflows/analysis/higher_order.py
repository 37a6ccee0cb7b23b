"""Try the fitted item models under a higher-order structure, which has far fewer parameters."""

from collections.abc import Mapping
from dataclasses import replace
from math import inf, log
from typing import NamedTuple

from cogdiag.errors import UnavailableError
from cogdiag.interface import option
from cogdiag.results.fit import Fit
from cogdiag.results.fitting import estimate

STRUCTURE, PREFIX = "higher-order:1pl", "Higher-order "
# Enough to rank the models; only the best goes on to convergence, if its BIC is within reach.
_ROUGH_TOLERANCE, _ROUGH_ITERATIONS = 1e-3, 60
_WITHIN_REACH = 20  # in BIC: an allowance for what a rough run has yet to gain


class HigherOrderTrial(NamedTuple):
    """The item model that does best under a higher-order structure.

    Attributes
    ----------
    title : str
        Such as "Higher-order DINA".
    fit : Fit
        Only roughly converged, if it fell far behind the other models.
    charge : float
        What its criteria are charged for the search, if it is the mix.
    """

    title: str
    fit: Fit
    charge: float

    @property
    def bic(self) -> float:
        """With the charge."""
        return self.fit.bic + self.charge


def try_higher_order(
    fits: Mapping[str, Fit], charges: Mapping[str, float]
) -> HigherOrderTrial | None:
    """The best of these fits under `STRUCTURE`; None if that would save no parameter."""
    models = {name: replace(fit.model, structure_name=STRUCTURE) for name, fit in fits.items()}
    # No structure fits better than the saturated one, which bounds each BIC from below. A trait
    # can fit a little better than a pairwise structure, but then does so under every item model.
    floors = {
        name: fit.deviance + models[name].n_params * log(fit.n) + charges.get(name, 0)
        for name, fit in fits.items()
        if models[name].n_params < fit.n_params
    }
    general = next(iter(fits.values()))
    if floors and general.model.structure.differs_by_person and general.model.cohorts:
        raise UnavailableError(
            "It was not tried, since one trait would carry a gap between the groups on one "
            "attribute over to all, and so into growth and the covariates' effects. To use it "
            f"anyway, give {option('structure', 'higher-order')}."
        )
    settings, best = general.settings, None
    rough = replace(
        settings,
        estimator="ml",
        # From a saturated solution alone, EM is slow to undo what the items owe to chance.
        starts=int(general.model.structure_name == "saturated"),
        tolerance=_ROUGH_TOLERANCE,
        max_iterations=_ROUGH_ITERATIONS,
    )
    for name in sorted(floors, key=floors.__getitem__):
        if floors[name] >= (best.bic if best else inf):
            break
        found = estimate(models[name], fits[name].responses, rough, [fits[name].estimates])
        trial = HigherOrderTrial(PREFIX + name, found, charges.get(name, 0))
        if not best or trial.bic < best.bic:
            best = trial
    to_beat = min(fit.bic + charges.get(name, 0) for name, fit in fits.items())
    if not best or best.bic > to_beat + _WITHIN_REACH:
        return best
    known = [best.fit.estimates]
    finished = estimate(best.fit.model, best.fit.responses, replace(settings, starts=1), known)
    return best._replace(fit=finished)

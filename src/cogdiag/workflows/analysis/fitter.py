"""What all the fits of one analysis have in common."""

from dataclasses import dataclass, replace
from functools import cached_property

from cogdiag.data import QMatrix, Responses
from cogdiag.estimation.priors import Prior
from cogdiag.estimation.settings import Settings
from cogdiag.models.groups import groups_with_responses
from cogdiag.models.specify import ModelChoice, ModelOptions, for_kept_items
from cogdiag.results.fit import Fit
from cogdiag.results.fitting import fit_checked

PAIRWISE = "loglinear:2"
_MANY_CLASSES = range(2**8 + 1, 2**12 + 1)
_LEAST_RESPONDENTS_PER_CLASS = 5


@dataclass(frozen=True, eq=False)
class Fitter:
    """Responses and options, which lack only the item model."""

    data: Responses
    q: QMatrix
    options: ModelOptions
    settings: Settings

    def fit(self, model: ModelChoice) -> Fit:
        """The fit of this item model."""
        options = replace(self.options, model=model, structure=self.structure)
        return fit_checked(self.data, self.q, options, self.settings)

    @cached_property
    def structure(self) -> str | None:
        """The one asked for, or `PAIRWISE` if the sample cannot support a saturated one.

        Hundreds of nearly empty classes give the likelihood countless maxima, each of which bends
        the items to chance, and with them every test of an item.
        """
        given, data = self.options, self.data
        if given.structure is not None or given.hierarchy:
            return given.structure
        levels = given.specify(self.q).classes.levels
        if max(levels) > 2 or (n_classes := 2 ** len(levels)) not in _MANY_CLASSES:
            return None
        needed = _LEAST_RESPONDENTS_PER_CLASS * n_classes * max(len(groups_with_responses(data)), 1)
        return PAIRWISE if data.answered.sum() < needed else None

    def without(self, items: tuple[str, ...]) -> "Fitter":
        """The same for a test less these items."""
        if not items:
            return self
        q, settings = self.q.drop(items), self.settings
        if isinstance(prior := settings.prior, Prior):
            kept = replace(prior, items=for_kept_items(prior.items, self.q, items))
            settings = replace(settings, prior=kept)
        return Fitter(self.data.select(q.items), q, self.options.without(self.q, items), settings)

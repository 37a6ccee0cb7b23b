"""What all the fits of one analysis have in common."""

from dataclasses import dataclass, replace

from cogdiag.data import QMatrix, Responses
from cogdiag.estimation.priors import Prior
from cogdiag.estimation.settings import Settings
from cogdiag.models.specify import ModelChoice, ModelOptions, for_kept_items
from cogdiag.results.fit import Fit
from cogdiag.results.fitting import fit_checked


@dataclass(frozen=True, eq=False)
class Fitter:
    """Responses and options, which lack only the item model."""

    data: Responses
    q: QMatrix
    options: ModelOptions
    settings: Settings

    def fit(self, model: ModelChoice) -> Fit:
        """The fit of this item model."""
        return fit_checked(self.data, self.q, replace(self.options, model=model), self.settings)

    def without(self, items: tuple[str, ...]) -> "Fitter":
        """The same for a test less these items."""
        if not items:
            return self
        q, settings = self.q.drop(items), self.settings
        if isinstance(prior := settings.prior, Prior):
            kept = replace(prior, items=for_kept_items(prior.items, self.q, items))
            settings = replace(settings, prior=kept)
        return Fitter(self.data.select(q.items), q, self.options.without(self.q, items), settings)

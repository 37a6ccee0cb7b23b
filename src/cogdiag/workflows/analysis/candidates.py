"""Fit the models to compare, and recommend one of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from cogdiag import progress
from cogdiag.data import QMatrix
from cogdiag.errors import CogdiagError
from cogdiag.models.items import ItemModel, item_model
from cogdiag.models.items.strategies import generalised
from cogdiag.results.fit import Fit
from cogdiag.results.fitting import estimate
from cogdiag.threads import map_in_threads
from cogdiag.workflows.analysis.absent import Absent, present
from cogdiag.workflows.analysis.fitter import Fitter

SIX = ("gdina", "dina", "dino", "acdm", "llm", "rrum")
MIX = "Mixed"
RULE = "the lowest BIC among the models that converged"
# Criteria closer than this differ only by where EM stopped.
TIE = 0.01
# A fit of more rows keeps all threads busy by itself.
_MOST_ROWS_SIDE_BY_SIDE = 4_000


@dataclass(frozen=True)
class Candidates:
    """The item models of an analysis.

    Attributes
    ----------
    general : ItemModel
        What the others are tested against.
    reduced : tuple of ItemModel
    redundant : tuple of ItemModel
        Those that equal the general model, since no item needs several attributes.
    """

    general: ItemModel
    reduced: tuple[ItemModel, ...]
    redundant: tuple[ItemModel, ...]

    @classmethod
    def of(cls, names: str | Iterable[str], q: QMatrix, max_order: int | None) -> "Candidates":
        """Look up `names`. G-DINA is added to them, unless LCDM takes its place.

        With strategies they are the generalised models, and MS-DINA comes with DINA.
        """
        names = [names] if isinstance(names, str) else names
        models = list(dict.fromkeys(item_model(name, max_order) for name in names))
        gdina, lcdm = item_model("gdina", max_order), item_model("lcdm", max_order)
        general = lcdm if lcdm in models and gdina not in models else gdina
        others = [each for each in models if each is not general]
        if q.strategies:
            others = [item_model("msdina")] * (item_model("dina") in others) + others
            others = list(dict.fromkeys(map(generalised, others)))
        open_rows = q.entries[[label not in q.options for label in q.row_labels]]
        if not len(open_rows):
            return cls(item_model("mcdina"), (), ())
        simple = ((open_rows > 0).sum(axis=1) == 1).all()
        redundant = [each for each in others if simple and not (each.shared or each.sees_levels)]
        return cls(
            general, tuple(each for each in others if each not in redundant), tuple(redundant)
        )


def fit_all(fitter: Fitter, candidates: Candidates) -> dict[str, Fit | Absent]:
    """Fit by title, the general model first. It starts from the others' solutions too."""
    general, titles = candidates.general, [model.title for model in candidates.reduced]
    is_small = fitter.data.n_rows <= _MOST_ROWS_SIDE_BY_SIDE
    with progress.task("Fitting the models", 1 + len(candidates.reduced)) as advance:

        def fit(model: ItemModel) -> Fit | Absent:
            try:
                return fitter.fit(model.name)
            except CogdiagError as error:  # a mistake in the input stops the general model too
                return Absent(str(error))
            finally:
                advance(1)

        n_threads = fitter.settings.n_threads if is_small else 1
        reduced = dict(zip(titles, map_in_threads(fit, candidates.reduced, n_threads), strict=True))
        solved = list(present(reduced).values())
        # Bounds are resolved into the patterns of one item model, so they cannot be carried over.
        if not solved or solved[0].model.limits:
            return {general.title: fitter.fit(general.name), **reduced}
        built, known = solved[0].model.with_item_model(general), [f.estimates for f in solved]
        return {general.title: estimate(built, fitter.data, solved[0].settings, known), **reduced}


def raised(general: Fit, others: Iterable[Fit]) -> Fit:
    """The general fit, searched anew from any others above it, if that finds a higher maximum."""
    above = [each.estimates for each in others if each.loglik > general.loglik + TIE / 2]
    if not above:
        return general
    known = [general.estimates, *above]
    higher = estimate(general.model, general.responses, general.settings, known)
    return higher if higher.loglik > general.loglik + TIE / 2 else general


def recommend(fits: Mapping[str, Fit], charges: Mapping[str, float]) -> str:
    """The name of the fit that `RULE` picks after `charges`; of equals, the first."""
    eligible = {name: each for name, each in fits.items() if each.converged} or fits
    bic = {name: each.bic + charges.get(name, 0) for name, each in eligible.items()}
    return next(name for name in bic if bic[name] < min(bic.values()) + TIE)

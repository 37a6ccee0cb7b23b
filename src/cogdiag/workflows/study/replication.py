"""What a worker does: simulate, analyse and measure some replications of one condition."""

import json
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cogdiag.arrays import Ints
from cogdiag.errors import CogdiagWarning
from cogdiag.silencing import ignoring
from cogdiag.threads import as_worker
from cogdiag.workflows.simulation.population import Draw
from cogdiag.workflows.simulation.recovery import Recovery
from cogdiag.workflows.simulation.true_values import TrueValues
from cogdiag.workflows.study.condition import Condition, built_in_estimator
from cogdiag.workflows.study.functions import ESTIMATOR, Function, Packed, is_reference
from cogdiag.workflows.study.measuring import MEASURE_FIELDS, Measures, keeping_failure
from cogdiag.workflows.study.outcome import Outcome
from cogdiag.workflows.study.person_measures import PERSON_FIELDS, effect_kinds, measured

MEASURES = (
    "profile_accuracy",
    "attribute_accuracy",
    "profile_ceiling",
    "attribute_ceiling",
    "probability_rmse",
    "proportion_rmse",
    "at_bound",
    "loglik",
)
SCHEMA = pa.schema(
    {
        **dict.fromkeys(["condition", "replication", "seed"], pa.int64()),
        "failure": pa.string(),
        "converged": pa.bool_(),
        **dict.fromkeys(MEASURES, pa.float64()),
        "errors": pa.list_(pa.float32()),
    }
)
# Only conditions with occasions or covariates, or with measures, have those columns.
EVERY_FIELD = pa.unify_schemas([SCHEMA, pa.schema(PERSON_FIELDS), pa.schema(MEASURE_FIELDS)])
_MOST_SEED = 2**32  # what scikit-learn takes


def schema_of(*, persons: bool, measures: bool) -> pa.Schema:
    """The columns of a condition's files."""
    more = (PERSON_FIELDS if persons else {}) | (MEASURE_FIELDS if measures else {})
    return pa.unify_schemas([SCHEMA, pa.schema(more)])


class Batch(NamedTuple):
    """A run of replications of one condition."""

    condition: int
    replications: range
    settings: Mapping[str, Any]
    study_seed: int


def run_batch(batch: Batch, functions: Packed) -> bytes:
    """A row per replication, as a Parquet file's content."""
    condition = Condition(batch.settings, batch.study_seed)
    replicate = Replicator(condition, functions)
    rows = [{"condition": batch.condition, **replicate(at)} for at in batch.replications]
    metadata, has_persons = {"kinds": replicate.recovery.kinds}, bool(condition.population.persons)
    if has_persons:
        metadata["effects"] = effect_kinds(condition.trial)
    schema = schema_of(persons=has_persons, measures=bool(replicate.measures))
    schema = schema.with_metadata({key: json.dumps(each) for key, each in metadata.items()})
    content = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(rows, schema), content, use_dictionary=False)
    return content.getvalue().to_pybytes()


class Replicator:
    """Runs replications of one condition, on one thread, with its own copy of any function."""

    def __init__(self, condition: Condition, functions: Packed) -> None:
        self.condition, given = condition, condition.settings.get("estimator")
        self.own = Function(given, functions, ESTIMATOR) if is_reference(given) else None
        self.measures = Measures(condition.settings, functions)
        self.recovery = Recovery(condition.population.model)

    def __call__(self, replication: int) -> dict[str, Any]:
        condition, seed = self.condition, self.condition.seed(replication)
        row: dict[str, Any] = {"replication": replication, "seed": seed}
        with as_worker(), ignoring(CogdiagWarning):
            draw = condition.draw(replication)
            best = draw.scored_with_truth().assigned(condition.settings.get("method", "eap"))
            row |= _agreement(draw, best, "ceiling")
            with keeping_failure(row):
                estimator = condition.estimator(replication)
                outcome = Outcome(draw, estimator, condition.settings, seed % _MOST_SEED)
                outcome = outcome.analysed(self.own)
                row |= _agreement(draw, outcome.assigned, "accuracy") | self._of_fit(outcome)
                row |= self.measures.take(outcome)
        return row

    def _of_fit(self, outcome: Outcome) -> dict[str, Any]:
        if (fit := outcome.fit) is None:
            return {}
        draw, fitted = outcome.draw, fit.estimates
        row = {
            "converged": fit.converged,
            "at_bound": fit.model.on_bound(fitted.probabilities).mean(),
            "loglik": fit.loglik,
        }
        if not outcome.is_comparable:
            return row
        if draw.effects is not None:
            row |= measured(draw, fit, None if self.own else outcome.estimator)
        true_shares, shares = draw.truth.proportions, fitted.proportions
        if len(shares) in (1, len(true_shares)):
            row["proportion_rmse"] = np.mean((true_shares - shares) ** 2) ** 0.5
        return row | {
            "probability_rmse": self.recovery.mean_square(draw.truth, fitted) ** 0.5,
            "errors": self.recovery.errors(draw.truth, fitted).astype(np.float32),
        }


def _agreement(draw: Draw, assigned: Ints, name: str) -> dict[str, float]:
    rows = np.flatnonzero(assigned != draw.profiles) // assigned.shape[1]  # of each wrong entry
    n_wrong = np.count_nonzero(np.bincount(rows))
    return {
        f"profile_{name}": (len(assigned) - n_wrong) / len(assigned),
        f"attribute_{name}": (assigned.size - len(rows)) / assigned.size,
    }


def compile_kernels(conditions: Iterable[Mapping[str, Any]]) -> None:
    """Run tiny replications of these conditions' estimators, so that workers find them compiled."""
    ways = {
        (
            built_in_estimator(each),
            each.get("plug_in", True),
            TrueValues.among(each).has_persons,
        )
        for each in conditions
    }
    for (estimator, plug_in, persons), structure in product(ways, ("saturated", "independent")):
        settings = {"n": 50, "items": 8, "attributes": 2, "structure": structure}
        if persons or structure != "saturated":  # else the default search has kernels of its own
            settings["starts"] = 2
        if persons:
            settings |= {"occasions": 2, "covariate": {}}
        settings |= {"estimator": estimator, "plug_in": plug_in}
        run_batch(Batch(0, range(1), settings, 0), {})

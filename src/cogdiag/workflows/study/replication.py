"""What a worker does: simulate, analyse and measure some replications of one condition."""

import json
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cogdiag.arrays import Ints
from cogdiag.errors import Cancelled
from cogdiag.threads import one_blas_thread
from cogdiag.workflows.simulation.population import Draw
from cogdiag.workflows.simulation.recovery import Recovery
from cogdiag.workflows.simulation.true_values import TrueValues
from cogdiag.workflows.study.condition import Condition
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
# Only conditions with occasions or covariates have these columns; others' files stay as they were.
PERSON_SCHEMA = pa.unify_schemas([SCHEMA, pa.schema(PERSON_FIELDS)])


class Batch(NamedTuple):
    """A run of replications of one condition."""

    condition: int
    replications: range
    settings: Mapping[str, Any]
    study_seed: int


def run_batch(batch: Batch) -> bytes:
    """A row per replication, as a Parquet file's content."""
    condition = Condition(batch.settings, batch.study_seed)
    recovery = Recovery(condition.population.model)
    with one_blas_thread():
        rows = [
            {"condition": batch.condition, **_replicate(condition, replication, recovery)}
            for replication in batch.replications
        ]
    kinds = {"kinds": json.dumps(recovery.kinds)}
    schema = SCHEMA.with_metadata(kinds)
    if condition.population.persons:
        effects = effect_kinds(condition.trial)
        schema = PERSON_SCHEMA.with_metadata(kinds | {"effects": json.dumps(effects)})
    content = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(rows, schema), content, use_dictionary=False)
    return content.getvalue().to_pybytes()


def _replicate(condition: Condition, replication: int, recovery: Recovery) -> dict[str, Any]:
    draw, estimator = condition.draw(replication), condition.estimator(replication)
    row: dict[str, Any] = {"replication": replication, "seed": condition.seed(replication)}
    row |= _agreement(draw, draw.scored_with_truth().assigned(estimator.method), "ceiling")
    try:
        assigned, fit = estimator(draw.responses)
        if fit is not None and draw.effects is not None:
            row |= measured(draw, estimator, fit)
    except Cancelled:
        raise
    except Exception as error:  # a result of the study, whatever its cause
        return row | {"failure": f"{type(error).__name__}: {error}"}
    row |= _agreement(draw, assigned, "accuracy")
    if fit is None:
        return row
    truth, fitted = draw.truth, fit.estimates
    return row | {
        "converged": fit.converged,
        "probability_rmse": recovery.mean_square(truth, fitted) ** 0.5,
        "proportion_rmse": np.mean((truth.proportions - fitted.proportions) ** 2) ** 0.5,
        "at_bound": fit.model.on_bound(fitted.probabilities).mean(),
        "loglik": fit.loglik,
        "errors": recovery.errors(truth, fitted).astype(np.float32),
    }


def _agreement(draw: Draw, assigned: Ints, name: str) -> dict[str, float]:
    right = assigned == draw.profiles
    return {f"profile_{name}": right.all(axis=1).mean(), f"attribute_{name}": right.mean()}


def compile_kernels(conditions: Iterable[Mapping[str, Any]]) -> None:
    """Run tiny replications of these conditions' estimators, so that workers find them compiled."""
    ways = {
        (
            each.get("estimator", "monotone"),
            each.get("plug_in", True),
            TrueValues.among(each).has_persons,
        )
        for each in conditions
    }
    for (estimator, plug_in, persons), structure in product(ways, ("saturated", "independent")):
        settings = {"n": 50, "items": 8, "attributes": 2, "structure": structure, "starts": 2}
        if persons:
            settings |= {"occasions": 2, "covariate": {}}
        run_batch(Batch(0, range(1), settings | {"estimator": estimator, "plug_in": plug_in}, 0))

"""Run the replications that a study's folder still lacks."""

import json
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import groupby
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cogdiag import progress
from cogdiag.checks import require_count
from cogdiag.errors import InputError, LimitError
from cogdiag.threads import count_threads
from cogdiag.workflows.study import pools
from cogdiag.workflows.study.condition import Condition
from cogdiag.workflows.study.design import Design
from cogdiag.workflows.study.functions import is_reference, key_of, references
from cogdiag.workflows.study.reading import load_design
from cogdiag.workflows.study.replication import Batch, Replicator, compile_kernels, run_batch
from cogdiag.workflows.study.result import Study, load_study
from cogdiag.workflows.study.store import Store

MOST_FITS = 10_000_000
# A batch is about a second's work: little to lose, and much more than it costs to hand over.
_MOST_PER_BATCH, _WORK_PER_BATCH = 50, 300_000_000
_MOST_OF_UNKNOWN_COST = 5  # with measures, or a user's estimator


def run_study(
    design: Design | Mapping[str, Any] | str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    reps: int | None = None,
    workers: int | None = None,
    scheduler: Any = None,
) -> Study:
    """Run a simulation study, or go on with one.

    Parameters
    ----------
    design : path, str or mapping
        A TOML file, a built-in design such as "sen-cohen", or such a file's content. As a dict,
        its `estimator` and `measures` can be your own functions.
    out : path, optional
        A folder for the results, which are written as they come. Replications that it holds
        already are kept, and not run again. By default nothing stays on disk.
    reps : int, optional
        Replications per condition, instead of the design's number.
    workers : int, optional
        Local processes; by default one per core. The results do not depend on it.
    scheduler : str or distributed.Client, optional
        A Dask scheduler's address or a client, to run on a cluster instead.

    Returns
    -------
    Study

    Raises
    ------
    CogdiagError
        If the design is not valid, or the folder holds another one, or one of its functions has
        changed since the folder's study began.
    """
    checked = load_design(design)
    if reps is not None:
        require_count("reps", reps, 1)
        checked = replace(checked, replications=int(reps))
    if workers is not None:
        require_count("workers", workers, 1)
        if scheduler is not None:
            raise InputError("Give workers or a scheduler, not both: a cluster has its own.")
    if (n_fits := len(checked) * checked.replications) > MOST_FITS:
        raise LimitError(f"{n_fits:,} fits are past the limit of {MOST_FITS:,}. Split the design.")
    for reference in checked.references:
        if key_of(reference) not in checked.functions:
            raise InputError(
                f"A study's folder does not keep the function {reference['function']}. Give the "
                "design that began the study."
            )
    _try_options(checked)
    if out is None:
        with TemporaryDirectory() as temporary:
            return _complete(checked, Path(temporary), workers, scheduler)
    study = _complete(checked, Path(out).expanduser(), workers, scheduler)
    study.write_tables(Path(out).expanduser())
    return study


def _try_options(design: Design) -> None:
    """Only a measure knows which values its options take: ask it before anything is written."""
    tried = set()
    for number in range(len(design)):
        settings = design.condition(number).settings
        for name, options in settings.get("measures", {}).items():
            if (
                options
                and not is_reference(options)
                and (key := json.dumps([name, options])) not in tried
            ):
                tried.add(key)
                alone = {**settings, "estimator": "monotone", "measures": {name: options}}
                row = Replicator(Condition(alone, design.seed), {})(0)
                kind, _, message = row.get("measures", [{}])[0].get("failure", "").partition(": ")
                if kind in ("InputError", "TypeError"):
                    raise InputError(f"The measure {name} cannot take {options}: {message}")


def _complete(design: Design, folder: Path, workers: int | None, scheduler: Any) -> Study:
    store = Store(folder)
    store.claim(design)
    # Early replications of all conditions come first, so an unfinished study is already of use.
    batches = sorted(_lacking(design, store), key=lambda batch: batch.replications[0])
    run = partial(run_batch, functions=design.functions)
    if scheduler is None:
        compile_kernels(batch.settings for batch in batches)
        finished = pools.on_this_machine(run, batches, count_threads(workers))
    else:
        finished = pools.on_cluster(run, batches, scheduler)
    total = sum(len(batch.replications) for batch in batches)
    with closing(finished), progress.task("Replications", total) as advance:
        for batch, content in finished:
            store.write(batch, content)
            advance(len(batch.replications))
    return load_study(folder)


def _lacking(design: Design, store: Store) -> Iterator[Batch]:
    parts, sizes = store.parts(), dict[str, int]()
    for number in range(len(design)):
        condition, done = design.condition(number), set[int]().union(*parts[number].values())
        if (alike := repr({**condition.settings, "n": None})) not in sizes:
            sizes[alike] = len(condition.q.entries) * len(condition.population.model.classes)
            sizes[alike] *= condition.settings.get("occasions", 1)
        is_plain = not (condition.settings.get("measures") or references(condition.settings))
        most = _MOST_PER_BATCH if is_plain else _MOST_OF_UNKNOWN_COST
        size = min(max(_WORK_PER_BATCH // (condition.n * sizes[alike]), 1), most)
        runs = groupby(range(design.replications), lambda at: (at in done, at // size))  # noqa: B023
        for (is_done, _), run in runs:
            if not is_done:
                first, *rest = run
                replications = range(first, first + len(rest) + 1)
                yield Batch(number, replications, condition.settings, design.seed)

"""Is each sentence of the teachers' pages as sure as it claims? Simulated classes; no timing.

python benchmarks/class_pages.py [CONDITION ...] [--classes 25]
"""

import argparse
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from typing import NamedTuple
from zlib import crc32

import numpy as np
import pandas as pd
from populations import AWKWARD, USUAL, Kind, Population

import cogdiag as cd
from cogdiag.reporting.class_needs import class_needs
from cogdiag.reporting.page_options import PageOptions
from cogdiag.reporting.pupils import Pupils
from cogdiag.reporting.verdicts import Change, Verdict

N_PUPILS, ITEMS_PER_SKILL, N_CALIBRATED = 25, 5, 500
SPREAD = (0.2, 0.8)  # of the shares of a class that have the skills
READ = {"id": "id", "occasion": "time"}


class Condition(NamedTuple):
    kind: Kind = USUAL
    scored: bool = False  # by a calibration on other people, whose shares and gains differ
    gains: tuple | None = None  # the range of each skill's chance of being learnt; None: one test
    loss: float = 0.05
    n_skills: int = 4


CONDITIONS = {
    "analyzed": Condition(),
    "scored": Condition(scored=True),
    "analyzed twice": Condition(gains=(0, 0.7)),
    "scored twice": Condition(scored=True, gains=(0, 0.7)),
    "analyzed twice, no change": Condition(gains=(0, 0), loss=0),
    "scored twice, no change": Condition(scored=True, gains=(0, 0), loss=0),
    "30 skills": Condition(n_skills=30),
    "weak items": Condition(AWKWARD["weak items"]),
    "very easy items": Condition(AWKWARD["very easy items"]),
    "very easy items, scored": Condition(AWKWARD["very easy items"], scored=True),
}


def sit(population, n, gains, loss):
    """Responses, and the true profiles of the same rows."""
    x, profiles = population.draw(n)
    if gains is None:
        return x, profiles
    rng = population.rng
    chances = np.where(profiles, 1 - loss, rng.uniform(*gains, profiles.shape[1]))
    later = (rng.random(profiles.shape) < chances).astype(int)
    both = pd.concat([x, population.answer(later)], ignore_index=True)
    both = both.assign(id=np.tile(np.arange(n), 2), time=np.repeat([1, 2], n))
    return both, np.vstack([profiles, later])


def judge(fit, truth):
    """How often each kind of sentence is said, and how often it is so."""
    pupils, tally = Pupils(fit, PageOptions()), Counter()

    def count(sentence, holds):
        tally[sentence, "said"] += np.size(holds)
        tally[sentence, "true"] += int(np.sum(holds))

    (needs,) = class_needs(pupils)
    rows, found = needs.rows, pupils.verdicts[needs.rows]
    now, before = truth[rows], truth[rows - len(rows)]
    count("mastered", now[found == Verdict.MASTERED] == 1)
    count("not yet", now[found == Verdict.NOT_YET] == 0)
    for sentence, chances in {"mastered": pupils.chances, "not yet": 1 - pupils.chances}.items():
        verdict = Verdict.MASTERED if sentence == "mastered" else Verdict.NOT_YET
        tally[sentence, "claimed"] += chances[rows][found == verdict].sum()
    count("secure", truth[needs.secure].all(axis=1))
    count("learnt", (now > before)[pupils.changes[rows] == Change.LEARNT])
    count("lost", (now < before)[pupils.changes[rows] == Change.LOST])
    for need in needs.skills:
        k, shown = need.column, pupils.has_evidence[rows, need.column]
        lacking = (now[shown, k] == 0).sum()
        if need.lacking:
            count("range", need.lacking.least <= lacking <= need.lacking.most)
        if need.reteach:
            count("reteach", 2 * (now[:, k] == 0).sum() > len(rows))
        else:
            count("in a group", truth[need.group, k] == 0)
        if need.change:
            _, least, most = need.change.gain
            gain = (now - before)[shown & pupils.has_evidence[rows - len(rows), k], k].sum()
            count("range of change", least <= gain <= most)
            if least > 0 or most < 0:
                count("more or fewer", gain * least > 0)
    return tally


def replicate(name, number):
    warnings.simplefilter("ignore", cd.CogdiagWarning)
    kind, scored, gains, loss, n_skills = CONDITIONS[name]
    rng = np.random.default_rng([crc32(name.encode()), number])
    population = Population(
        replace(kind, base_rate=SPREAD), ITEMS_PER_SKILL * n_skills, n_skills, rng
    )
    reading = READ if gains else {}
    if scored:
        others, _ = sit(population, N_CALIBRATED, gains and (0.3, 0.5), 0.05)
        calibration = cd.fit(others, population.q, **reading, starts=1, threads=1).calibration
        population.rates = (population.rates + rng.uniform(-0.25, 0.25, n_skills)).clip(0.05, 0.95)
    x, truth = sit(population, N_PUPILS, gains, loss)
    if scored:
        return judge(calibration.evaluate(x, **reading), truth)
    # The other models change nothing that is said of pupils.
    return judge(cd.analyze(x, population.q, **reading, models="dina", threads=1).fit, truth)


def main():
    from measuring import show

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("conditions", nargs="*", default=list(CONDITIONS))
    parser.add_argument("--classes", type=int, default=25)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    with ProcessPoolExecutor(options.workers) as pool:
        for name in options.conditions:
            tallies = pool.map(replicate, [name] * options.classes, range(options.classes))
            tally = sum(tallies, Counter())
            table = pd.Series(tally).unstack().reindex(columns=["said", "true", "claimed"])
            shares = table.fillna({"true": 0}).div(table["said"], axis=0).round(2)
            table = shares.assign(said=table["said"].astype(int))
            show(name.capitalize(), table.reset_index(names="sentence"))


if __name__ == "__main__":
    main()

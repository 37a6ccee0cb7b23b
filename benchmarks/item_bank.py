"""Adaptive tests beside cdcatR, and assembled forms beside simpler choices. R needs cdcatR.

python benchmarks/run.py item_bank                            times
python benchmarks/item_bank.py [rules] [new] [forms] [small]  accuracy

The bank is cdcatR's simulated one, calibrated by each program on its 500 rows. New respondents are
drawn by cdcatR from the values that generated it.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import SHARED, public_data, show, timed
from peer import Peer
from populations import USUAL, Population

import cogdiag as cd

LENGTH, N_FOR_RULES, N_FOR_FORMS = 10, 4_000, 20_000
RULES = ("GDI", "JSD", "MPWKL", "PWKL")


class CdcatR:
    """The bank in both programs."""

    def __init__(self, peer):
        (self.x, self.q), self._peer = public_data("bank"), peer
        self.profiles = pd.read_csv(SHARED / "data/bank/true_profiles.csv")
        self.fit = cd.fit(self.x, self.q, threads=1)
        peer.give(x=self.x, q=self.q)
        peer.value("library(cdcatR); fit <- GDINA(x, q, verbose = 0)")

    def new_respondents(self, n):
        values = "c(sim180GDINA$specifications$item.bank, list(simQ = q))"
        bank = f'structure({values}, class = "gen.itembank")'
        self._peer.value(f"new <- gen.data({n}, item.bank = {bank}, seed = 1)")
        x, profiles = (self._read(f"new${name}") for name in ("simdat", "simalpha"))
        return pd.DataFrame(x, columns=self.x.columns), pd.DataFrame(
            profiles, columns=self.q.columns
        )

    def test(self, rule, x, profiles):
        """Its seconds, and whose most probable profile is right. The first item is the best."""
        self._peer.give(dat=x)
        options = f'MAXJ = {LENGTH}, startRule = "max", n.cores = 1, print.progress = FALSE'
        seconds = self._peer.seconds(f'r <- cdcat(fit, dat, "{rule}", {options})', repeat=False)
        assigned = f'sapply(r$est, function(e) strsplit(e$est.cat$MAP[{LENGTH}], "")[[1]])'
        return seconds, (self._read(f"t({assigned})") == profiles.to_numpy()).all(axis=1)

    def _read(self, code):
        path = Path(self._peer._folder.name, "matrix.txt").as_posix()
        self._peer.value(f'write.table({code}, "{path}", row.names = F, col.names = F, quote = F)')
        return np.loadtxt(path, int)


def run(peer):
    bank = CdcatR(peer)
    x, profiles, rows = bank.x, bank.profiles, bank.x.to_dict("records")

    def anew():
        """A calibration whose tables are yet to be made."""
        return (bank.fit.calibration.select(bank.q.index),)

    def live(calibration):
        for row in rows:
            session = cd.adaptive(calibration, LENGTH)
            while item := session.next_item():
                session.answer(item, row[item])

    given = {"responses": x, "profiles": profiles}
    theirs = min(bank.test(rule, x, profiles)[0] for rule in ("GDI", "PWKL"))
    tasks = {
        "500 adaptive tests": lambda c: cd.simulate_adaptive(c, LENGTH, **given).accuracy,
        "The same as live sessions": live,
        "Tuning exposure to 0.25": lambda c: cd.adaptive(c, LENGTH, max_exposure=0.25),
        "A form of 20 items": lambda c: cd.assemble(c, 20).accuracy,
        "Three forms of 20": lambda c: cd.assemble(c, 20, forms=3).accuracy,
        "The shortest form for 0.95": lambda c: cd.assemble(c, accuracy=0.95).accuracy,
    }
    table = pd.DataFrame(
        [{"task": name, "cogdiag s": timed(task, anew)[0]} for name, task in tasks.items()]
    )
    table.loc[:1, "cdcatR s"] = theirs
    show("Test design", table.assign(ratio=table["cdcatR s"] / table["cogdiag s"]))


def rules(bank):
    """All of cdcatR's rules on the rows that calibrated the bank."""
    _compare(bank, RULES, bank.x, bank.profiles, "rows of the bank")


def new(bank):
    """Its best rule, on new respondents. JSD and MPWKL would take over ten times as long."""
    _compare(bank, RULES[:1], *bank.new_respondents(N_FOR_RULES), "new respondents")


def _compare(bank, names, x, profiles, who):
    tried = cd.simulate_adaptive(bank.fit, LENGTH, responses=x, profiles=profiles)
    ours, rows = tried.respondents["right"].astype(int), []
    for rule in names:
        theirs = bank.test(rule, x, profiles)[1]
        lead = f"{(ours - theirs).mean():+.4f} ({(ours - theirs).sem():.4f})"
        rows.append({"rule": rule, "cdcatR": f"{theirs.mean():.4f}", "our lead (SE)": lead})
    show(f"{len(x):,} {who}: cogdiag gets {ours.mean():.4f}", rows)


def forms(bank):
    calibration, items = bank.fit.calibration, bank.q.index.to_numpy()
    samples = {"bank": (bank.x, bank.profiles), "new": bank.new_respondents(N_FOR_FORMS)}
    chances, shares = tables(calibration)
    discrimination = {
        "top by 1 - guess - slip": 1 - calibration.guess_slip[["guess", "slip"]].sum(axis=1),
        "top by GDI": pd.Series(chances**2 @ shares - (chances @ shares) ** 2, items),
    }

    def right(form, sample, n=None):
        x, profiles = (each[:n] for each in samples[sample])
        return (calibration.evaluate(x[form]).assigned("map") == profiles).all(axis=1).mean()

    rows, rng = [], np.random.default_rng(0)
    for length in (10, 15, 20, 30):
        found = cd.assemble(calibration, length)
        chosen = {"assembled": found.items}
        chosen |= {name: each.nlargest(length).index for name, each in discrimination.items()}
        # The random forms are even picked by the true profiles of some of those who judge them.
        drawn = [rng.choice(items, length, replace=False) for _ in range(1000)]
        chosen["best of 1,000"] = max(drawn, key=lambda form: right(form, "new", 1000))
        for sample in samples:
            gets = {name: right(form, sample) for name, form in chosen.items()}
            rows.append({"length": length, "rows": sample, "stated": found.accuracy} | gets)
    show("Whole profiles right", rows)


def tables(calibration):
    """Items x classes, and the classes' proportions."""
    return calibration.step_probabilities()[
        calibration.model.display_order
    ], calibration.proportions[0]


def exhaustive(chances, joint, length, first=0):
    """The highest exact accuracy of any form."""
    if length == 0:
        return joint.max(axis=1).sum()
    return max(
        exhaustive(chances, np.vstack([joint * each, joint * (1 - each)]), length - 1, at + 1)
        for at, each in enumerate(chances[: len(chances) - length + 1])
        if at >= first
    )


def small(bank):
    """At known values, so that a form's accuracy is exact."""
    rows, rng = [], np.random.default_rng(0)
    for source, n_items, length in [("bank", 18, 6), ("bank", 16, 10), (3, 20, 7), (4, 16, 12)]:
        shortfalls = []
        for _ in range(10):
            if source == "bank":
                part = bank.fit.estimates.select(rng.choice(bank.q.index, n_items, replace=False))
            else:
                population = Population(USUAL, n_items, source, rng)
                part = cd.fit(population.draw(2000)[0], population.q, starts=1, threads=1).estimates
            (chances, shares), items = tables(part), part.model.q.items
            own = chances[np.isin(items, cd.assemble(part, length).items)]
            best, found = (exhaustive(each, shares[None], length) for each in (chances, own))
            shortfalls.append(best - found)
        labels = {"items from": source if source == "bank" else f"K = {source}", "bank": n_items}
        optimal = int((np.array(shortfalls) < 1e-12).sum())
        rows.append(labels | {"length": length, "optimal of 10": optimal, "worst": max(shortfalls)})
    show("Short of exhaustive search", rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {each.__name__: each for each in (rules, new, forms, small)}
    with Peer() as session:
        shared_bank = CdcatR(session)
        for part in sys.argv[1:] or parts:
            parts[part](shared_bank)

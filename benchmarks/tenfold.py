"""Every function on a simulated test, and on one of ten times the respondents.

python benchmarks/tenfold.py [--n 3000] [--items 36] [--attributes 6] [--sizes 1 10] [CALL ...]

Beside the time, it gives the longest stretch in which Ctrl-C would not have been heard, and the
longest in which no task under way could tell the time left. It needs no peer, but Unix's timers.
"""

import argparse
import signal
import tempfile
import warnings
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from time import perf_counter

import numpy as np
from measuring import peak_megabytes, reset_peak, show
from options_strategies import OPTIONS, STRATEGIES, q_matrix
from simulated import data_set

import cogdiag as cd
from cogdiag import progress


class Test:
    """The inputs of the calls, each made on first use."""

    def __init__(self, n, n_items, n_attributes, folder):
        self.n, self.folder, rng = n, folder, np.random.default_rng(0)
        self.x, self.q = data_set(n, n_items, n_attributes, "gdina", seed=21)
        self.groups, self.weights = np.arange(n) % 3, rng.lognormal(0, 0.4, n)
        self.with_z = self.x.assign(z=self.x.mean(axis=1) + rng.normal(size=n))

    @cached_property
    def _fit(self):
        fit = cd.fit(self.x, self.q)
        return replace(fit, uncertainty=fit.chains)

    @property
    def fit(self):
        """With its draws, but no other result."""
        return replace(self._fit)

    @cached_property
    def weighted(self):
        return cd.fit(self.x, self.q, weights=self.weights)

    @cached_property
    def bayes(self):
        return cd.fit(self.x, self.q, estimator="bayes")

    @cached_property
    def twice(self):
        return cd.simulate(self.q, self.n // 2, occasions=2).responses

    @cached_property
    def repeated(self):
        return cd.fit(self.twice, self.q, id="id", occasion="occasion")

    @cached_property
    def analysis(self):
        return cd.analyze(self.x, self.q)

    @cached_property
    def bank(self):
        """A calibration of a tenth as many items as there are respondents."""
        q = cd.random_q(max(self.n // 10, 60), self.q.shape[1])
        return cd.fit(cd.simulate(q, 500, "dina").responses, q, "dina").calibration

    @cached_property
    def options(self):
        q = q_matrix(OPTIONS, "option")
        return cd.simulate(q, self.n).responses, q

    @cached_property
    def strategies(self):
        q = q_matrix(STRATEGIES, "strategy")
        return cd.simulate(q, self.n, "gms-llm").responses, q


def saved(calibration, folder):
    calibration.save(folder / "model.json")
    return cd.load(folder / "model.json")


# The input that a call needs beforehand, and the call.
CALLS = {
    "fit": ("x", lambda t: cd.fit(t.x, t.q).mastery),
    "fit, LLM": ("x", lambda t: cd.fit(t.x, t.q, "llm").mastery),
    "fit, higher-order": ("x", lambda t: cd.fit(t.x, t.q, structure="higher-order").mastery),
    "fit, bayes": ("x", lambda t: t.bayes.mastery),
    "fit, covariates": ("x", lambda t: cd.fit(t.with_z, t.q, covariates=["z"]).regression),
    "fit, occasions": ("twice", lambda t: (t.repeated.mastery, t.repeated.growth)),
    "fit, options": ("options", lambda t: cd.distractors(cd.fit(*t.options))),
    "fit, strategies": ("strategies", lambda t: cd.strategy_use(cd.fit(*t.strategies, "llm"))),
    "evaluate": ("fit", lambda t: t.fit.calibration.evaluate(t.x).mastery),
    "predict": ("fit", lambda t: t.fit.predict()),
    "classify_nonparametric": ("x", lambda t: cd.classify_nonparametric(t.x, t.q).profiles),
    "validate_q": ("fit", lambda t: cd.validate_q(t.fit)),
    "validate_q, wald": ("fit", lambda t: cd.validate_q(t.fit, "wald")),
    "discover_q": ("x", lambda t: cd.discover_q(t.x)),
    "discover_hierarchy": ("fit", lambda t: cd.discover_hierarchy(t.fit)),
    "baselines": ("fit", lambda t: str(cd.baselines(t.fit))),
    "absolute_fit": ("fit", lambda t: cd.absolute_fit(t.fit)),
    "absolute_fit, weights": ("weighted", lambda t: cd.absolute_fit(t.weighted)),
    "residuals": ("fit", lambda t: str(cd.residuals(t.fit))),
    "item_fit": ("fit", lambda t: cd.item_fit(t.fit)),
    "person_fit": ("fit", lambda t: cd.person_fit(t.fit)),
    "accuracy": ("fit", lambda t: cd.accuracy(t.fit)),
    "standard_errors": ("fit", lambda t: cd.standard_errors(t.fit)),
    "standard_errors, bootstrap": ("fit", lambda t: cd.standard_errors(t.fit, "bootstrap")),
    "select_item_models": ("fit", lambda t: cd.select_item_models(t.fit)),
    "dif": ("x", lambda t: cd.dif(t.x, t.q, t.groups)),
    "drift": ("repeated", lambda t: cd.drift(t.repeated)),
    "three_step": ("fit", lambda t: cd.three_step(t.fit, ["z"], data=t.with_z)),
    "plausible_values": ("fit", lambda t: cd.plausible_values(t.fit)),
    "posterior_summary": ("bayes", lambda t: str(cd.posterior_summary(t.bayes))),
    "loo": ("bayes", lambda t: cd.loo(t.bayes)),
    "predictive_checks": ("bayes", lambda t: cd.predictive_checks(t.bayes)),
    "analyze": ("x", lambda t: str(t.analysis)),
    "write_analysis": ("analysis", lambda t: cd.write_analysis(t.analysis, t.folder / "a")),
    "write_class_page": ("fit", lambda t: cd.write_class_page(t.fit, t.folder / "class.html")),
    "write_feedback": ("fit", lambda t: cd.write_feedback(t.fit, t.folder / "pupils.html")),
    "simulate": ("x", lambda t: cd.simulate(t.q, t.n)),
    "save, load": ("bank", lambda t: saved(t.bank, t.folder)),
    "assemble": ("bank", lambda t: cd.assemble(t.bank, 20)),
    "simulate_adaptive": ("bank", lambda t: cd.simulate_adaptive(t.bank, 10, n=500)),
}


class Watch:
    """Notes the longest gap between a timer's signals, and the longest without an estimate."""

    def __init__(self):
        self.deaf = self.blind = 0.0
        self._heard = self._told = perf_counter()
        self._estimating = set()

    def hear(self, *_):
        now = perf_counter()
        self.deaf, self._heard = max(self.deaf, now - self._heard), now
        if self._estimating:
            self._told = now
        self.blind = max(self.blind, now - self._told)

    @contextmanager
    def listen(self, description, total):
        """A task tells the time left once it has a total, and has done some of it."""

        def advance(done):
            if total and done:
                self._estimating.add(advance)

        try:
            yield advance
        finally:
            self.hear()
            self._estimating.discard(advance)


def watched(name, test):
    needed, call = CALLS[name]
    getattr(test, needed)
    reset_peak()
    watch, began = Watch(), perf_counter()
    signal.signal(signal.SIGALRM, watch.hear)
    signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
    with progress.listening(watch.listen):
        call(test)
    signal.setitimer(signal.ITIMER_REAL, 0)
    watch.hear()
    return perf_counter() - began, watch


def rows(names, tests):
    for name in names:
        found = [watched(name, test) for test in tests]
        row = {f"{test.n:,}: s": each[0] for test, each in zip(tests, found, strict=True)}
        seconds, watch = found[-1]
        yield {"call": name, **row, "growth": seconds / found[0][0], "MB": peak_megabytes()} | {
            "deaf, s": watch.deaf,
            "no estimate, s": watch.blind,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("calls", nargs="*", metavar="CALL", help="; ".join(CALLS))
    for name, default in (("--n", 3000), ("--items", 36), ("--attributes", 6)):
        parser.add_argument(name, type=int, default=default)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 10], help="multiples of n")
    given = parser.parse_args()
    if unknown := set(given.calls) - set(CALLS):
        parser.error(f"Unknown call {min(unknown)}.")
    warnings.simplefilter("ignore")
    names = given.calls or list(CALLS)
    with tempfile.TemporaryDirectory() as folder:
        list(rows(names, [Test(300, 12, 3, Path(folder))]))  # which compiles
        shape = given.items, given.attributes, Path(folder)
        tests = [Test(size * given.n, *shape) for size in given.sizes]
        show(f"{given.items} items, {given.attributes} attributes", list(rows(names, tests)))


if __name__ == "__main__":
    main()

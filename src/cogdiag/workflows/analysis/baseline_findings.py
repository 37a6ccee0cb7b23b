"""Whether there is a diagnosis at all, in plain sentences."""

from collections.abc import Iterator

import numpy as np

from cogdiag.diagnostics.attribute_overlap import TotalScore
from cogdiag.diagnostics.baselines import LEAST_GAP, Baselines
from cogdiag.workflows.analysis.wording import joined, p_value, percent, span

_MOST_PAIRS_EXPLAINED = 2


def no_structure(result: Baselines, name: str, row: str) -> Iterator[str]:
    """The first finding on responses that look like noise; `name` is the chosen model's."""
    yield (
        "These responses support no diagnosis: the items go together no more than chance explains "
        f"(test of independent items, {p_value(result.p)})."
    )
    yield f"The tables were computed with {name}, but do not use them to judge anyone."
    yield (
        f"Check the scoring key and that each row is {row}; a weak signal may also need "
        "more respondents or items."
    )


def against_one_ability(result: Baselines, name: str, rows: str) -> Iterator[str]:
    """Which account fits better, and unless the diagnosis does, what its profiles add."""
    gap = f"{abs(result.lead):,.0f}"
    if result.verdict == "diagnosis":
        yield f"One continuous ability (2PL) fits worse than {name}, by {gap} in BIC."
        return
    if result.verdict == "one ability":
        yield f"One continuous ability (2PL) fits better than {name}, by {gap} in BIC."
        yield from _correlations(result)
    else:
        yield (
            f"The responses have structure, but do not decide between {name} and one continuous "
            f"ability (2PL), whose BIC is {gap} {'higher' if result.lead > 0 else 'lower'}."
        )
        if abs(result.lead) >= LEAST_GAP:
            yield "That gap comes mostly from the number of parameters."
    if shares := result.total_score:
        yield from _total_score(shares, rows)


def _total_score(shares: TotalScore, rows: str) -> Iterator[str]:
    if shares.profile is None:
        yield (
            f"Cut-offs on the total score alone give {span(shares.attributes)} of {rows} the "
            f"same verdict on {joined(shares.attributes.index)}."
        )
    elif len(shares.attributes) > 1:
        yield (
            f"Cut-offs on the total score alone give {percent(shares.profile)} of {rows} the "
            f"same profile, and {span(shares.attributes)} the same verdict on each attribute; the "
            "profile adds something only for the others."
        )
    else:
        yield (
            f"A cut-off on the total score gives {percent(shares.profile)} of {rows} the same "
            "verdict."
        )


def _correlations(result: Baselines) -> Iterator[str]:
    if result.correlations is None:
        return
    pairs = result.correlations.to_numpy()[np.triu_indices(len(result.correlations), 1)]
    if len(known := pairs[~np.isnan(pairs)]):
        ends = dict.fromkeys(f"{value:z.2f}" for value in (known.min(), known.max()))
        yield f"The attributes' estimated correlations are {' to '.join(ends)} (tetrachoric)."


def inseparable(result: Baselines) -> Iterator[str]:
    """The pairs of attributes that the data cannot tell apart."""
    if len(pairs := result.inseparable) > _MOST_PAIRS_EXPLAINED:
        names = joined(f"{pair.first} from {pair.second}" for pair in pairs)
        yield f"The data cannot tell {names}; the report gives the evidence."
        return
    for pair in pairs:
        yield f"The data cannot tell {pair.first} from {pair.second}: {pair.evidence}."

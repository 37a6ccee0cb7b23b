"""Answers as *categories*: an item's score, or the position of its chosen option, key first."""

from collections.abc import Callable
from math import isnan

import numpy as np

from cogdiag.arrays import Ints, frozen
from cogdiag.data import QMatrix, Responses
from cogdiag.data.cells import label, number
from cogdiag.data.names import listing
from cogdiag.data.responses import Chosen
from cogdiag.errors import InputError

NO_ANSWER = -1
WRONG = -2  # by an option that is not known

# Gives the categories with which these respondents answer these items.
Answering = Callable[[Ints, Ints], Ints]


def category_of(q: QMatrix, item: int, answer: object) -> int:
    """That of one answer, as a user gives it."""
    name, text = q.items[item], label(answer)
    options, value = q.options.get(name), number(text)
    if options and (found := options.find(text)) >= 0:
        return found
    if value is not None and isnan(value):
        return NO_ANSWER
    if options:
        # Where options are numbers, a 1 may be an option that nobody chose, and not a score.
        if value == 0 or (value == 1 and all(number(each) is None for each in options.labels)):
            return 0 if value else WRONG
        raise InputError(
            f"The answer to '{name}' is one of the options {listing(sorted(options.labels))}, "
            f"0 for any other wrong answer, or None for no answer; not {answer!r}."
        )
    if value is None or value not in range(q.max_scores[item] + 1):
        raise InputError(
            f"The score on '{name}' is a whole number from 0 to {q.max_scores[item]}, or None "
            f"for no answer; not {answer!r}."
        )
    return int(value)


def answer_of(q: QMatrix, item: int, category: int) -> int | str | None:
    """The other way round."""
    if category < 0:
        return 0 if category == WRONG else None
    options = q.options.get(q.items[item])
    return options.labels[category] if options else category


def categories_of(q: QMatrix, responses: Responses) -> Ints:
    """Rows x items."""
    categories = responses.scores.copy()
    for name, options in q.options.items():
        scores = responses.scores[:, (item := q.items.index(name))]
        chosen = np.full(len(scores), WRONG)
        if own := responses.choices.get(name):
            chosen = np.array([*map(options.find, own.labels), -1])[own.codes]
        wrong = np.where(chosen > 0, chosen, WRONG)
        categories[:, item] = np.select([scores == 0, scores == 1], [wrong, 0], NO_ANSWER)
    return categories


def responses_of(q: QMatrix, categories: Ints) -> Responses:
    """The other way round, for rows that answer every item."""
    scores, choices = categories.astype(np.int8), {}
    for name, (labels, _) in q.options.items():
        chosen = categories[:, (item := q.items.index(name))]
        scores[:, item] = chosen == 0
        choices[name] = Chosen(np.where(chosen < len(labels), chosen, -1), labels)
    return Responses(frozen(scores), q.items, choices=choices)

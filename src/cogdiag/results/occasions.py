"""What a repeated test shows at each occasion, and of each person, as labelled tables."""

import numpy as np
import pandas as pd

from cogdiag.arrays import Ints
from cogdiag.errors import UnavailableError
from cogdiag.interface import option
from cogdiag.likelihood.person_posterior import PersonPosterior
from cogdiag.models.model import Model
from cogdiag.models.tables import class_proportions, group_labels
from cogdiag.results.fit import Fit


def with_occasion_column(table: pd.DataFrame, model: Model) -> pd.DataFrame:
    """A table whose column "group" holds `model.groups`, with people and occasions set apart."""
    if not model.occasions:
        return table
    at = list(table.columns).index("group")
    labels = group_labels(model).loc[table["group"]].set_axis(table.index)
    return pd.concat([table.iloc[:, :at], labels, table.iloc[:, at + 1 :]], axis=1)


def profiles_by_occasion(fit: Fit) -> pd.DataFrame:
    """Profiles x those of `model.groups` that have responses: the respondents' mean probabilities.

    The model's own proportions can be far off after the first occasion, since a transition per
    attribute loosens the ties between the attributes.
    """
    posterior, present = fit.posterior, np.flatnonzero(fit.group_sizes)
    shares = np.zeros((fit.model.n_groups, len(fit.model.classes)))
    for group in present.tolist():
        sizes = posterior.pattern_sizes(posterior.every_attribute, group)
        shares[group] = sizes / fit.group_sizes[group]
    return class_proportions(fit.model, shares).iloc[:, present]


def rows_of_persons(fit: Fit) -> Ints:
    """Persons, in the order of `Fit.learning`, x occasions: the input row, or `ABSENT`."""
    assert isinstance(fit.posterior, PersonPosterior)
    persons = fit.posterior.persons
    return persons.rows[persons.first_rows.argsort()]


def learning_table(fit: Fit) -> pd.DataFrame:
    """`Fit.learning` and `Fit.forgetting` side by side, as in learning.csv."""
    responses, occasions = fit.responses, fit.model.occasions
    if responses.occasions is None:
        raise UnavailableError(f"Who learnt what takes a repeated test: give {option('occasion')}.")
    if not occasions:
        raise UnavailableError(
            "The calibration is of a single test, so it cannot tell who learnt what. Fit these "
            f"responses with {option('occasion')}, and the calibration as {option('fixed')}."
        )
    gains, losses = fit.learning, fit.forgetting
    ids = gains.index.get_level_values(0)
    columns = {
        "from": np.resize(np.array(occasions[:-1], object), len(ids)),
        "to": gains.index.get_level_values(1).to_numpy(),
    }
    if responses.groups is not None:
        codes = responses.groups[rows_of_persons(fit).max(axis=1)].repeat(len(occasions) - 1)
        columns["group"] = np.array(responses.group_names, object)[codes]
    for name in gains:
        columns |= {f"{name} learnt": gains[name].array, f"{name} lost": losses[name].array}
    return pd.DataFrame(columns, ids)

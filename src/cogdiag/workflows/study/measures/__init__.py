"""What a study can measure besides accuracy and recovery: the built-in measures, by name."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from cogdiag.workflows.study.measures import certainty, choices, rejections
from cogdiag.workflows.study.measures.values import Values


class Measure(NamedTuple):
    """A function from an `Outcome` and options to figures, which are pooled over replications."""

    function: Callable[..., Values]
    title: str
    meaning: str
    options: tuple[str, ...] = ()
    needs_fit: bool = True  # if so, it is left out for estimators that give none
    setting: str = ""  # that the condition must have


_LEVEL = "Rates are at the 5% level, among the tests that could be made."
_OF_ITEMS = (
    "False positives are among the items without it and power among those with it, by unadjusted "
    "p. Familywise is the share of samples in which Holm's rule flags any fair item, and flagged "
    f"the share of unfair items that it flags. {_LEVEL}"
)
_OF_Q = (
    "The share of entries, of items and of whole matrices that are right. Mended is the share of "
    "the fitted Q-matrix's wrong entries that were put right, and spoiled the share of its right "
    "ones that were changed."
)
MEASURES: Mapping[str, Measure] = {
    "absolute_fit": Measure(rejections.absolute_fit, "M2", f"How often M2 rejects. {_LEVEL}"),
    "residuals": Measure(
        rejections.residuals,
        "Residuals",
        f"How often any residual of a kind is significant after adjustment. {_LEVEL}",
        ("adjust",),
    ),
    "person_fit": Measure(
        rejections.person_fit, "Person fit", f"The share of respondents flagged. {_LEVEL}"
    ),
    "lr_test": Measure(
        rejections.lr_test,
        "Likelihood-ratio test",
        f"How often the fitted model is rejected against a larger one. {_LEVEL}",
        ("against", "bootstrap"),
    ),
    "dif": Measure(
        rejections.dif,
        "DIF",
        f"Tests of each item for DIF. {_OF_ITEMS}",
        ("method", "anchors", "purify"),
        setting="groups",
    ),
    "compare_groups": Measure(
        rejections.compare_groups,
        "Differences between groups",
        "Differences in prevalence: the true value less the estimate, the coverage of the 95% "
        f"intervals, and tests. {_LEVEL}",
        setting="groups",
    ),
    "compare": Measure(
        choices.compare,
        "The model chosen",
        "The share of samples in which each criterion chooses each model, and the generating one.",
        ("models", "criteria"),
        needs_fit=False,
    ),
    "select_item_models": Measure(
        choices.select_item_models,
        "Item models chosen",
        "Tests of reduced models, among those that hold (false positives) and those that do not "
        f"(power), and the share of items that got the right model. {_LEVEL}",
        ("rule", "test", "models"),
    ),
    "validate_q": Measure(choices.validate_q, "Q validation", _OF_Q, ("method", "cutoff")),
    "discover_q": Measure(
        choices.discover_q,
        "Q discovery",
        "The share of entries, of items and of whole matrices that are right, and how often the "
        "number of attributes is.",
        ("attributes", "model"),
        needs_fit=False,
    ),
    "coverage": Measure(
        certainty.coverage,
        "Coverage",
        "The share of 95% intervals that hold the true value, and the share of item "
        "probabilities that got no interval.",
        ("method", "replicates"),
    ),
    "calibration": Measure(
        certainty.calibration,
        "Calibration",
        "The accuracy that the probabilities of mastery claim, and by how much that exceeds the "
        "real one. The error is the mean gap between the probabilities and the share of masters, "
        "over ten bins.",
        needs_fit=False,
    ),
}

"""Running `analyze` on a draft, and what the pages keep of a job."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cogdiag.app.bundle import Bundle
from cogdiag.app.draft import Draft
from cogdiag.app.workbooks import DEMO_FILES
from cogdiag.app.workspace import Workspace
from cogdiag.reporting.analysis_output import write_analysis
from cogdiag.reporting.feedback import pupil_html
from cogdiag.reporting.page_options import PageOptions
from cogdiag.reporting.pupils import Pupils
from cogdiag.reporting.verdicts import Verdict
from cogdiag.results.fit import Fit
from cogdiag.workflows.analysis import Analysis, analyze
from cogdiag.workflows.discovery.result import FLATTERY

_OF_THE_OUTPUT = ("title", "manuscript", "pages", "certainty", "descriptions")
_OF_THE_PAGES = ("title", "certainty", "descriptions", "method")


@dataclass(frozen=True)
class Scored:
    """Pupils' results, from an analysis or a calibration.

    Attributes
    ----------
    snapshot
        Of what was entered at the time.
    caveat
        What no result can tell by itself, such as that the data are simulated.
    notes
        What scoring with a calibration assumed.
    """

    bundle: Bundle
    fit: Fit
    page_options: PageOptions
    snapshot: object
    analysis: Analysis | None = None
    caveat: str = ""
    notes: tuple[str, ...] = ()

    @cached_property
    def pupils(self) -> list[tuple[str, int]]:
        """Each pupil's name, with any group, and latest row."""
        found, responses = self._verdicts, self.fit.responses
        names = found.labels
        if responses.groups is not None:
            groups = (responses.group_names[code] for code in responses.groups)
            names = [f"{name} ({group})" for name, group in zip(names, groups, strict=True)]
        return [(names[rows[-1]], rows[-1]) for rows in found.by_pupil()]

    @cached_property
    def head_counts(self) -> dict[str, tuple[int, int, int]]:
        """For each skill, how many pupils' pages say mastered, undecided and not yet."""
        found = self._verdicts.verdicts[[row for _, row in self.pupils]]
        yes, no = ((found == each).sum(axis=0) for each in (Verdict.MASTERED, Verdict.NOT_YET))
        names = (skill.name for skill in self._verdicts.skills)
        return dict(zip(names, zip(yes, len(found) - yes - no, no, strict=True), strict=True))

    @cached_property
    def _verdicts(self) -> Pupils:
        return Pupils(self.fit, self.page_options)

    def page_of(self, pupil: int) -> str:
        """That of the pupil at this position, as HTML."""
        return pupil_html(self.fit, [self.pupils[pupil][1]], self.page_options)


def page_options(keywords: dict[str, Any]) -> PageOptions:
    """Those among the keywords."""
    return PageOptions(**{name: keywords[name] for name in _OF_THE_PAGES if name in keywords})


def start_analysis(workspace: Workspace, draft: Draft) -> None:
    """Analyze the draft as it stands."""

    def prepare(bundle: Bundle) -> Callable[[], Scored]:
        responses, q, keywords = draft.inputs(bundle)
        keywords |= draft.options.keywords()
        if (descriptions := draft.grid.descriptions()) is not None:
            keywords["descriptions"] = bundle.keep_table(descriptions, "descriptions")
        bundle.record("analyze", responses, q, **keywords, output=bundle.results)
        pages, snapshot, caveat = page_options(keywords), draft.snapshot(), _caveat(draft)
        output = {name: keywords.pop(name) for name in _OF_THE_OUTPUT if name in keywords}
        if "hierarchy" in keywords:
            keywords["hierarchy"] = [pair.split(">", 1) for pair in keywords["hierarchy"]]

        def work() -> Scored:
            analysis = analyze(responses, q, **keywords)
            write_analysis(analysis, bundle.results, description=caveat, **output)
            bundle.pack()
            return Scored(bundle, analysis.fit, pages, snapshot, analysis, caveat)

        return work

    workspace.start("results", prepare)


def _caveat(draft: Draft) -> str:
    simulated = ["The pupils and their answers are simulated."] * (draft.answers.name in DEMO_FILES)
    return " ".join(simulated + [FLATTERY] * draft.grid.learnt)

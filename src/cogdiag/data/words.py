"""The headings and row labels by which the reader knows what a column or a row is."""

import re
from functools import lru_cache

from cogdiag.data.names import plain

# Headings are matched by `is_heading`: whole, in lower case, without spaces and punctuation.
_PERSON = (
    "(resp(ondent)?|stud(ent)?|person|examinee|subj(ect)?|participant|candidate|pupil|learner"
    "|user|case)"
)
ID_HEADING = re.compile(f"[psu]?id|name|(u?id)?{_PERSON}(id|no|nr|number|code|name)?")
MAYBE_ID_HEADING = re.compile("u?id.*|.*(id|name|code|number|no|nr|mail)")
ROW_NAME_HEADING = re.compile("|x|unnamed0|index|rownames?|1")  # of R, pandas and readr
ITEM_HEADING = re.compile(
    "(item|task|question)s?(id|no|nr|num|number|code|name|label)?|(exer(cise)?|problem)id"
)
LONG_ITEM_HEADING = re.compile(f"{ITEM_HEADING.pattern}|variable")
SCORE_HEADING = re.compile("(item)?score|(is)?correct|points")
RESPONSE_HEADING = re.compile("resp(onse)?|answer|option|choice|value|y")
TIME_HEADING = re.compile("time|zeit")
ORDER_HEADINGS = (  # of what orders attempts, the surest first
    re.compile("(attempt|try)(id|no|nr|num|number|index)?"),
    re.compile("(start|end|submit|submission)?(timestamp|datetime)|(start|end|submit)time"),
    re.compile("(created|submitted|answered)(at|on)|order(id|no|nr|number)?|sequence|seq"),
    TIME_HEADING,
    re.compile("date|datum|day"),
)
COUNT_HEADING = re.compile("counts?|f|freq(uency|uencies|s)?|n|nobs|anzahl|h[aä]ufigkeit")
KEY_HEADING = re.compile(
    "(answer)?key|correct|(correct|right)?(answer|option)s?|(correct|right)responses?"
)
SKILL_HEADING = re.compile(
    "(primary|secondary|main|required)?"
    "(skill|attribute|concept|kc|knowledge|competenc[ey]|kompetenz(en)?)s?"
    r"((code|id|name|no|number|tag|point)s?|tested|required|needed|assessed|measured)?\d*"
)
STEP_HEADING = re.compile("category|cat|step")
OPTION_HEADING = re.compile("(coded|answer)?(option|choice)|alternative|categ|codedcat(egory)?")
STRATEGY_HEADING = re.compile("strategy(id|no|nr|number)?")
TOTAL_HEADING = re.compile(
    "(row|grand)?(totals?|sum)|summe|gesamt|n|(n|number)(of)?(skills|attributes)"
    "|(max(imum)?|total)?(points?|pts|marks?|score|punkte)|max(imum)?|outof"
)
REMARK_HEADING = re.compile("(item)?(description|remark|note|comment|text|stem|type|format)s?")
# These may describe items, but are good names for attributes too.
TOPIC_HEADING = re.compile(
    "count|weight|difficulty|topic|domain|content|category|section|part|form|page|standard"
)

# Labels of rows that are no respondents. The pattern is text, as Arrow searches the ids for it.
_KEY = "(answer ?|scoring )?key|(correct|right) (answer|option)s?|answers|l[öo]sung(en)?|clave"
_MARKS = "(mark|point|score)s?"
_SUMMARY = (
    rf"((class|item|question|grand|overall) )?(average|avg|mean|median|totals?|sum)( {_MARKS})?"
    rf"|(max\.?|min\.?|minimum|highest|lowest|full|top|possible)( possible)?( {_MARKS})?"
    rf"|(total )?(marks|points|max|total)( (possible|available))?|out of"
    r"|maximum( \w+)?|maximal(e punkt\w+)?|m[aá]xim[ao]"
    r"|(%|percent|n|number|total) (correct|right)|facility|difficulty|p.value|sd|std\.? ?dev"
    r"|standard deviation|mittelwert|durchschnitt|summe|gesamt|(max\.? )?punkt(e|zahl)"
    r"|moyenne|barème|promedio|m[eé]dia"
)
NO_RESPONDENT = rf"(?i)^\s*({_KEY}|{_SUMMARY})\s*(\(.*\)|%)?[:.]?\s*$".replace(" ", "[ \xa0\n_]")
_ALSO_NAMES = re.compile("m[aá]x(im[ao])?|min|key|sd|sum|media|marks|top|full")


@lru_cache(maxsize=4096)
def is_heading(name: str, *kinds: re.Pattern[str]) -> bool:
    """Whether a column's name, punctuation aside, is of one of these kinds."""
    bare = re.sub(r"[\W_]", "", name.casefold())
    return any(kind.fullmatch(bare) for kind in kinds)


def is_key(label: str) -> bool:
    """Whether a row's label says that it holds the right answers."""
    return re.match(rf"({_KEY})\b", plain(label).replace("_", " ")) is not None


def is_also_a_name(label: str) -> bool:
    """Whether a label of `NO_RESPONDENT` could be a person's, as Max could."""
    return label != "KEY" and _ALSO_NAMES.fullmatch(plain(label)) is not None


def is_sentence(label: str) -> bool:
    """Whether a label reads like a footnote rather than a name."""
    return re.search(r"^[*#] ?\w|^[^\W\d]+: |(\S+\s+){5}|\s\w{3,}\.$", label) is not None


def has_digit(label: str) -> bool:
    """Whether a label is like ``2041`` or ``Q7``, and unlike a word in any language."""
    return any(map(str.isdecimal, label))

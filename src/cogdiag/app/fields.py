"""The library's options in plain words, in the groups in which pages show them."""

from cogdiag.app.forms import ON, Field

_HEADER = "The row number of the headings, or none."
_SEPARATOR = "A character, tab or space."
_ENCODING = "Such as windows-1250."
_MODELS = {
    "gdina": "G-DINA",
    "lcdm": "LCDM",
    "dina": "DINA",
    "dino": "DINO",
    "acdm": "ACDM",
    "llm": "LLM",
    "rrum": "RRUM",
}
_NONE, _FOUND = {"": "None"}, {"": "Find it for me"}

ANSWERS = (
    Field("sheet", "Sheet", "several", hint="Tick none to have it found, or several to join them."),
    Field("id", "Column of names", "one", choices=_FOUND),
    Field("groups", "Column of classes or groups", "one", choices=_NONE),
    Field("missing", "Codes for no answer", "list", hint="Such as abs, 99."),
    Field(
        "blanks",
        "Empty cells",
        "one",
        choices={"": "Not sure", "missing": "are unanswered", "wrong": "are wrong answers"},
    ),
)
MORE_ON_ANSWERS = {
    "Choose the questions and rows": (
        Field("items", "Columns of questions", "several", hint="Tick none to have them found."),
        Field("by_position", "Match questions by order", "switch", hint="Whatever their names."),
        Field("skip_rows", "Rows to leave out", "list", hint="By number, such as 2, 64."),
        Field(
            "attempts",
            "Of several attempts",
            "one",
            hint="In a file with a row per answer.",
            choices={"": "There are none", "first": "keep the first", "last": "keep the last"},
        ),
        Field("attempt_order", "Column that orders attempts", "one", choices=_FOUND),
    ),
    "Marks other than 0 and 1": (
        Field("key", "Answer key", "one", hint="A file, for answers like A to D.", choices=_NONE),
        Field("recode", "Marks for values", "list", hint="Such as Yes=1, No=0."),
        Field("graded", "Top mark", "count", hint="For questions with part marks."),
    ),
    "Repeated tests and surveys": (
        Field(
            "occasion",
            "Test occasion",
            hint="A column, or pre,post for questions named like pre_q1 and post_q1.",
        ),
        Field("occasion_order", "Order of occasions", hint="Such as autumn, spring."),
        Field("covariates", "What may predict mastery", "several"),
        Field("weights", "Sampling weights", "one", choices=_NONE),
        Field("clusters", "Clusters", "one", hint="Such as schools.", choices=_NONE),
        Field("frequencies", "Frequencies", "one", hint="Pupils per row.", choices=_NONE),
    ),
    "If the file is misread": (
        Field("header", "Row of headings", hint=_HEADER),
        Field("separator", "Separator", hint=_SEPARATOR),
        Field("encoding", "Text encoding", hint=_ENCODING),
        Field("widths", "Fixed widths", hint="4,7x1 is one column of 4 and seven of 1."),
        Field("record_lines", "Lines per pupil", "count"),
    ),
}
SKILLS = (Field("q_sheet", "Sheet of skills", "one", choices=_FOUND),)
MORE_ON_SKILLS = {
    "If the table of skills is misread": (
        Field("q_columns", "Columns of skills", "several", hint="Tick none to have them found."),
        Field("q_header", "Row of the skills' headings", hint=_HEADER),
        Field("q_separator", "Separator of the skills", hint=_SEPARATOR),
        Field("q_encoding", "Text encoding of the skills", hint=_ENCODING),
    )
}

LEARNING = (
    Field("attributes", "Number of skills", "count", hint="Leave empty to let the answers say."),
    Field("doubtful", "Start from my ticks", "switch", hint="Most of them are taken to be right."),
)
TITLE = Field("title", "Name of the test", hint="It heads the pages.")
MANUSCRIPT = Field(
    "manuscript", "Add files for a paper", "switch", hint="Word and LaTeX tables, and figures."
)
PER_PUPIL = Field("per_pupil", "A file for each pupil", "switch")
PAGES = Field(
    "pages",
    "Class and pupil pages",
    "one",
    choices={
        "": "For up to 500 pupils",
        "one": "Always, with all pupils in one file",
        "each": "Always, with a file for each pupil",
        "none": "None",
    },
)
CERTAINTY = Field(
    "certainty", "Certainty", "share", hint="To say “mastered” or “not yet”; usually 80%."
)
EXPERT = (
    Field("model", "Classify with", "one", choices={"": "The best model", **_MODELS}),
    Field(
        "structure",
        "Distribution of profiles",
        "one",
        choices={
            "": "Choose for me",
            "saturated": "Saturated",
            "independent": "Independent",
            "loglinear": "Log-linear",
            "higher-order": "Higher-order, Rasch",
            "higher-order:1pl": "Higher-order, 1PL",
            "higher-order:2pl": "Higher-order, 2PL",
        },
    ),
    Field(
        "estimator",
        "Estimator",
        "one",
        choices={"": "Maximum likelihood", "bayes": "Posterior means"},
    ),
    Field("prior", "Prior", "one", choices=_NONE | {"auto": "Shrink the estimates"}),
    Field(
        "q_method",
        "Q-matrix validation",
        "one",
        choices={"": "By evidence", "pvaf": "PVAF", "iterative": "Iterative PVAF", "wald": "Wald"},
    ),
    Field(
        "method",
        "Classification",
        "one",
        choices={"": "Each skill alone (EAP)", "map": "Whole profile (MAP)", "mle": "MLE"},
    ),
    Field("bootstrap", "Bootstrap replicates", "count"),
    Field("max_iterations", "Most EM steps", "count"),
    Field("seed", "Seed", "count"),
    Field("full_report", "Report all statistics", "switch", hint="Even on under 100 pupils."),
    Field("monotone", "More skills never lower success", "switch", default=ON),
    Field("plug_in", "Treat estimates as true", "switch", hint="As GDINA and Mplus do."),
    Field("models", "Models to compare", "several", hint="Tick none for six.", choices=_MODELS),
    Field("hierarchy", "Prerequisites", "several"),
    Field("free_items", "Questions that may differ between groups", "several"),
)

GOALS = {
    "accuracy": "Tell pupils' skills correctly",
    "rmse": "Estimate the questions precisely",
    "growth": "Detect growth between two tests",
    "growth_difference": "Detect that one group grows more",
}
TARGETS = (
    Field(
        "accuracy",
        "Share of pupils with every skill told right",
        "share",
        default="80%",
    ),
    Field(
        "rmse",
        "Typical error of a question's success rates",
        "share",
        hint="The RMSE; 0.05 is 5 points in 100.",
        default="0.05",
    ),
    Field(
        "growth",
        "Rise in the share who master a skill",
        "share",
        hint="15% is from 50% to 65%.",
        default="15%",
    ),
    Field(
        "growth_difference",
        "Difference between the groups' rises",
        "share",
        hint="20% is a rise of 30 points against one of 10.",
        default="20%",
    ),
)
PLANNED_SIZE = (
    Field("n_items", "Number of questions", "count", default="20"),
    Field("n_attributes", "Number of skills", "count", default="3"),
)
ASSUMED = (
    Field("guess", "Chance of a lucky guess", "share", hint="Leave empty for about 20%."),
    Field("slip", "Chance of a slip", "share", hint="Leave empty for about 20%."),
    Field("base_rate", "Share who master each skill", "share", hint="Leave empty for 50%."),
    Field("correlation", "Correlation of the skills", "share", hint="Leave empty for 0.5."),
)
PLAN_EXPERT = (
    Field("model", "Model", "one", choices={"": "G-DINA, or the pilot's", **_MODELS}),
    Field("power", "Power", "share", hint="For growth; usually 80%."),
    Field("plug_in", "Treat estimates as true", "switch", hint="As GDINA and Mplus do."),
    Field("max_n", "Largest sample to try", "count"),
    Field("reps", "Replications", "count"),
    Field("seed", "Seed", "count"),
)

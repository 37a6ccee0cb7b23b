"""Covariates: from columns, a formula or a frame to the terms of a regression.

Only a formula that the user wrote is evaluated. Names and values from a table never are.
"""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cogdiag.arrays import Floats, frozen
from cogdiag.data.cells import distinct, is_numeric, label, number, numbers
from cogdiag.data.collinearity import first_explained
from cogdiag.data.names import listing, matches, plain
from cogdiag.data.options import Reading, parts
from cogdiag.data.response_input.row_values import RowValues, row_values
from cogdiag.data.responses import Covariates, Responses
from cogdiag.data.tables.table import RawTable
from cogdiag.errors import InputError, LimitError
from cogdiag.interface import option

_MOST_TERMS = 100  # more are most likely ids, taken for categories
_OPERATOR = re.compile(r"[~+*:(`{/]")
_VARIABLE = re.compile(r"""`([^`]+)`|'[^']*'|"[^"]*"|(?<![\w.])([^\W\d]\w*)(?![\w(.])""")
_FEW_NUMBERS = 5  # classes 5, 6 and 6a are categories; many numbers and a word are a slip


def covariate_columns(table: RawTable, reading: Reading) -> list[str]:
    """The names of the table's columns that the covariates are made of."""
    given = reading.covariates
    if given is None or isinstance(given, pd.DataFrame | pd.Series):
        return []
    if formula := _formula(table, given):
        names = {str(name) for name in formula.required_variables} - {"np", "contr"}
        # Formulaic does not list what stands inside its own functions, as in poly(age, 2).
        written = {quoted or bare for quoted, bare in _VARIABLE.findall(given)} - {""}
        return sorted(names | {name for name in written if matches([name], table.names)[0]})
    if isinstance(given, str):
        return [given] if matches([given], table.names)[0] else parts(given)
    if not isinstance(given, list | tuple | pd.Index) or not all(isinstance(x, str) for x in given):
        raise InputError(
            f"{option('covariates')} takes columns' names, a formula or a DataFrame; "
            f"got {type(given).__name__}."
        )
    return list(given)


def with_covariates(
    data: Responses, table: RawTable, id_column: int | None, reading: Reading, *, subset: bool
) -> Responses:
    """Add the covariates. Those of a ``subset`` are only scored, and need not vary."""
    given = _given(table, id_column, reading)
    if not given:
        return data
    variables = {}
    for name, values in given.items():
        if data.occasions is not None:
            source, differs = values.sources(data.occasions.persons, numeric=True)
            if not differs.any():  # it describes people, so once for each is enough
                values = values.take(source)
        values.require_present("covariate", reading.missing_codes)
        variables[name] = as_variable(name, values, table.decimal_comma)
        if not subset and len(pd.unique(variables[name])) == 1:
            raise InputError(
                f"The covariate '{name}' is '{label(values.cells[0])}' for everyone, so it can "
                "explain nothing. Leave it out."
            )
    frame = pd.DataFrame(variables)
    formula = _formula(table, reading.covariates)
    design = _main_effects(frame) if formula is None else _evaluated(formula, frame)
    if not design.terms:
        raise InputError(f"{option('covariates')} gives no term. Name a column that varies.")
    if not (finite := np.isfinite(design.matrix)).all():
        row, term = np.argwhere(~finite)[0]
        raise InputError(
            f"{table.place(row, id_column=id_column)}: the covariate '{design.terms[term]}' is "
            "not a finite number. Correct the value or the formula."
        )
    if not subset:
        _require_full_rank(design.matrix[data.answered], design.terms)
    return replace(data, covariates=design)


def _given(table: RawTable, id_column: int | None, reading: Reading) -> dict[str, RowValues]:
    given = reading.covariates
    if not isinstance(given, pd.DataFrame | pd.Series):
        names = covariate_columns(table, reading)
        return {name: row_values(table, id_column, "covariate", name) for name in names}
    if len(given) != table.n_rows:
        raise InputError(
            f"The covariates have {len(given):,} rows, but the responses have {table.n_rows:,}."
        )
    found = {}
    for heading, column in pd.DataFrame(given).items():
        if (name := label(heading)) in found:
            raise InputError(f"The covariate '{name}' appears twice; rename or remove one.")
        found[name] = _placed(row_values(table, id_column, "covariates", column), name)
    return found


def _placed(values: RowValues, name: str) -> RowValues:
    return replace(values, place=lambda row: f"{values.place(row)}, covariate '{name}'")


def _formula(table: RawTable, given: Any) -> Any:
    """The parsed formula, if that is what was given. Text that names columns is none."""
    if not isinstance(given, str) or not _OPERATOR.search(given):
        return None
    if matches([given], table.names)[0] or all(matches(parts(given), table.names)):
        return None
    if re.search(r"(^|[~+\s(])\.($|[-+\s)])", given):
        raise InputError(f"Name each covariate in '{given}': a dot for all columns is not read.")
    from formulaic import Formula, SimpleFormula
    from formulaic.errors import FormulaicError

    try:
        formula = Formula(given)
    except (FormulaicError, SyntaxError) as error:
        raise _unusable(error) from None
    if not isinstance(formula, SimpleFormula):
        raise InputError(
            f"The formula '{given}' should hold only what predicts mastery, as in 'ses + sex'."
        )
    if not any(term == "1" for term in formula):
        raise InputError(f"The model has its own intercepts; leave the 0 or -1 out of '{given}'.")
    return formula


def _unusable(error: Exception) -> InputError:
    reason = str(error).partition("\n")[0].rstrip(".")
    return InputError(
        f"The formula of the covariates cannot be used: {reason}. Write it as in "
        "'ses + sex + ses:sex', with backticks around a name that has spaces or signs."
    )


def as_variable(
    name: str, values: RowValues, decimal_comma: bool, what: str = "covariate"
) -> Floats | pd.Categorical:
    """Numbers, or categories of which the first is the reference."""
    if is_numeric(values.cells):
        return values.cells.astype(float)
    codes, labels = distinct(values.cells)
    words = [text for text in labels if number(text) is None]
    if not words and not values.declared:
        values.require_clear_marks(what, decimal_comma)
        return numbers(values.cells)[0]
    if not values.declared and len(labels) - len(words) > max(len(words), _FEW_NUMBERS):
        row = int((codes == labels.index(words[0])).argmax())
        raise InputError(
            f"{values.place(row)}: '{words[0]}' is not a number, as the {what}'s other values "
            "are. Correct it, or remove the row."
        )
    spelling: dict[str, str] = {}
    for text in labels:
        spelling.setdefault(plain(text), text)
    if len(spelling) > _MOST_TERMS:
        raise LimitError(
            f"The {what} '{name}' has {len(spelling):,} categories; the limit is {_MOST_TERMS}. "
            f"Merge some. Schools and the like go in {option('clusters')}."
        )
    declared = [each for each in dict.fromkeys(map(plain, values.declared)) if each in spelling]
    order = declared or sorted(spelling)
    codes = np.array([order.index(plain(text)) for text in labels])[codes]
    return pd.Categorical.from_codes(codes, [spelling[each] for each in order])


def _main_effects(frame: pd.DataFrame) -> Covariates:
    terms: dict[str, pd.Series] = {}
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            terms |= {f"{name}[{level}]": column == level for level in column.cat.categories[1:]}
        else:
            terms[name] = column
    return Covariates(frozen(pd.DataFrame(terms).to_numpy(float)), tuple(terms))


def _evaluated(formula: Any, frame: pd.DataFrame) -> Covariates:
    from formulaic.errors import FormulaicError

    try:
        with np.errstate(all="ignore"):
            design = formula.get_model_matrix(frame, context={}, na_action="ignore")
        matrix = design.to_numpy(float)[:, 1:]
    except (FormulaicError, ValueError, TypeError) as error:
        raise _unusable(error) from None
    return Covariates(frozen(matrix.copy()), tuple(map(_readable, design.columns[1:])))


def _readable(term: str) -> str:
    """``grade[5]`` for formulaic's ``C(grade)[T.5.0]``."""
    term = re.sub(r"\bC\(`?([^(),`]+)`?(,[^\[]*)?\)\[", r"\1[", term)
    return re.sub(r"\[(?:T\.)?(-?\d+)\.0\]", r"[\1]", term).replace("[T.", "[")


def _require_full_rank(matrix: Floats, terms: tuple[str, ...]) -> None:
    if len(terms) > min(_MOST_TERMS, len(matrix) - 1):
        raise LimitError(
            f"The covariates make {len(terms):,} terms for {len(matrix):,} rows with responses. "
            f"There must be fewer terms than rows, and at most {_MOST_TERMS}: leave some out."
        )
    if not (found := first_explained(matrix)):
        return
    if not found.by:
        raise InputError(
            f"The covariate '{terms[found.term]}' is the same for everyone with responses, "
            "so it can explain nothing. Leave it out, or merge categories."
        )
    others = listing([terms[each] for each in found.by])
    raise InputError(
        f"The covariate '{terms[found.term]}' is collinear with {others}, so their effects "
        "cannot be told apart. Leave one of them out."
    )

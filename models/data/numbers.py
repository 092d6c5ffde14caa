"""Numbers as people write them."""

import re

import numpy as np
import pandas as pd

from jaxevo.errors import UsageError

# Each decimal mark, with the other one, which then groups thousands.
DECIMAL_MARKS = {".": ",", ",": "."}
_MISSING = ["", "-", "--", "?", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", "<na>"]
_TRUTHS = {"true": "1", "false": "0", "on": "1", "off": "0"}
_SPACES = "[ '\u00a0\u202f\u2019]"
_SUMMARY = (
    r"(?i)((grand|sub) ?)?(totals?|totale|totaal|sum|summe|somme|suma|gesamt|mean|average|avg"
    r"|mittelwert|median|min|max|minimum|maximum|std|stdev|count)\W*"
)
# Fewer rows cannot show whether a column is one of text.
_ROWS_TO_TELL_TEXT = 100
_EXPONENT = r"([eEdD][-+]?\d+)?"
# A word, or PI's error number before one, or the NaN of Microsoft's C library.
_STATUS = r"((\[-?\d+\] *)?[A-Za-z#]|-?1[.,]#(QNAN|SNAN|IND)|" + "[^0-9\uff10-\uff19]*$)"
UNIT_IN_CELL = r"[-+]?\d+([.,]\d+)? ?([%°]|[A-Za-zµ]+\b)[^-+.,]*"
UNIT_REMEDY = "A unit belongs in the header, not in the cells."
_GROUPED = r"[-+]?[1-9]\d{0,2}([.,]\d{3})+"


def is_missing(cells: pd.Series) -> pd.Series:
    return cells.str.lower().isin(_MISSING)


def looks_numeric(cells: pd.Series) -> pd.Series:
    return cells.str.fullmatch(f"({_form('.')}|{_form(',')})") | cells.str.lower().isin(_TRUTHS)


def is_number(cell: str) -> bool:
    return any(re.fullmatch(_form(mark), cell) for mark in DECIMAL_MARKS)


def is_summary(cells: pd.Series) -> pd.Series:
    """Whether each cell labels a row of totals or statistics."""
    return cells.str.fullmatch(_SUMMARY)


def holds_numbers(column: pd.Series) -> bool:
    """Whether most of the filled cells are numbers, judging by some from all over the column."""
    if column.dtype.kind in "biufcMm":
        return column.dtype.kind in "biuf"
    cells = _as_text(column.iloc[:: len(column) // 1000 + 1])
    return bool(2 * looks_numeric(cells).sum() >= (~is_missing(cells)).sum())


def _as_text(column: pd.Series) -> pd.Series:
    return column.astype("string[pyarrow]").fillna("").str.strip()


def _form(mark: str) -> str:
    point, group = f"[{mark}]", f"[{DECIMAL_MARKS[mark]}{_SPACES[1:]}"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)"
    return f"[-+\u2212]?({whole}({point}\\d*)?|{point}\\d+){_EXPONENT}"


def decimal_mark(cells: pd.DataFrame, delimiter: str | None = None) -> str | None:
    """The mark that the numbers or the `delimiter` show, or None if either could be meant."""
    has_commas = any(column.str.contains(",", regex=False).any() for _, column in cells.items())
    has_groups = delimiter != "," and any(_crosses_a_thousand(own) for _, own in cells.items())
    if not (has_commas or has_groups):
        return "."
    votes = dict.fromkeys(DECIMAL_MARKS, 0)
    for _, column in cells.items():
        fits = {mark: column.str.fullmatch(_form(mark)) for mark in DECIMAL_MARKS}
        for mark, other in DECIMAL_MARKS.items():
            votes[mark] += int((fits[mark] & ~fits[other]).sum())
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    return "," if delimiter == ";" and not has_groups else None


def _crosses_a_thousand(cells: pd.Series) -> bool:
    """Whether a column holds numbers such as 935 and 1.089, and none such as 1.09 or 0.935."""
    is_grouped = cells.str.fullmatch(_GROUPED)
    if not is_grouped.any() or cells[~is_grouped].str.match(r"[-+]?(\d*[.,]\d|\d{4})").any():
        return False
    small = cells[~is_grouped & ~cells.isin(["999", "-999"])]  # Those are codes for no value.
    small = small[small.str.fullmatch(r"[-+]?\d{1,3}")]
    if not len(small):
        return False
    thousands = cells[is_grouped].str.replace(r"[.,].*", "", regex=True)
    return bool(small.astype(float).abs().max() > 10 * thousands.astype(float).abs().min())


def parsed(cells: pd.Series, mark: str | None) -> pd.Series:
    """A column as floats if every cell is a number or missing; else as it is."""
    numbers, is_bad = _converted(cells, mark)
    return cells if is_bad.any() else numbers


def as_floats(column: pd.Series, source: str, mark: str | None) -> tuple[np.ndarray, np.ndarray]:
    """A chosen column's values, with NaN for the missing, and the rows that hold a word instead.

    Loggers write a status, such as `Bad`, where they have no value. Anything else is refused.
    """
    words = np.zeros(0, int)
    if column.dtype.kind in "biuf":
        numbers = column.to_numpy(float, na_value=np.nan)
        is_bad = np.isinf(numbers)
    else:
        cells = _as_text(column)
        converted, is_bad = _converted(cells, mark)
        if is_bad.any() and not mark and (mark := decimal_mark(cells.to_frame())):
            converted, is_bad = _converted(cells, mark)
        numbers = converted.to_numpy()
        if is_bad.any() and (len(cells) < _ROWS_TO_TELL_TEXT or holds_numbers(cells)):
            bad = cells[is_bad]
            is_word = bad.str.match(_STATUS)
            is_word &= ~is_summary(bad) & ~bad.str.fullmatch(r"(?i)[-+]?inf(inity)?")
            words = np.flatnonzero(is_bad)[is_word.to_numpy(bool)]
            is_bad = is_bad.copy()
            is_bad[words] = False
    if is_bad.any():
        row = int(np.argmax(is_bad))
        value = str(column.iloc[row])
        remedy = "Correct it, or leave the cell empty."
        if is_number(value.strip()) and re.search("[.,]", value):
            remedy = "Its decimal mark is unclear: say which with decimal= or --decimal."
        elif re.fullmatch(UNIT_IN_CELL, value.strip()):
            remedy += f" {UNIT_REMEDY}"
        raise UsageError(
            f"{place(column, row, source)}: {value!r} in column {column.name} is not a finite "
            f"number. {remedy}"
        )
    return numbers, words


def place(table: pd.Series | pd.DataFrame, row: int, source: str) -> str:
    """Where a row is, in the user's terms."""
    return f"{source}, {'line' if table.index.name == 'line' else 'row'} {table.index[row]}"


def _converted(cells: pd.Series, mark: str | None) -> tuple[pd.Series, np.ndarray]:
    """The numbers, and which cells are neither a number nor missing."""
    unclear = "[.,]" if mark is None and _crosses_a_thousand(cells) else ","
    if mark != "," and unclear == ",":
        try:
            numbers = cells.astype("float64[pyarrow]").astype(float)
            return numbers, np.isinf(numbers.to_numpy())
        except ValueError:
            pass
    cells = cells.str.lower().replace(_TRUTHS)
    is_numeric = cells.str.fullmatch(_form(mark or "."))
    if mark is None:
        is_numeric &= ~cells.str.contains(unclear)
    plain = cells.where(is_numeric, "nan")
    plain = plain.str.replace(f"[{DECIMAL_MARKS[mark or '.']}{_SPACES[1:]}", "", regex=True)
    for old, new in ((",", "."), ("\u2212", "-"), ("d", "e")):
        plain = plain.str.replace(old, new, regex=False)
    is_bad = ~(is_numeric | is_missing(cells))
    return plain.astype("float64[pyarrow]").astype(float), is_bad.to_numpy(bool)

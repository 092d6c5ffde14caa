"""Finding the table in a grid of text cells: its header, and where its samples begin."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxevo.errors import UsageError
from jaxevo.models.data.columns import name_and_unit
from jaxevo.models.data.numbers import (
    UNIT_IN_CELL,
    UNIT_REMEDY,
    decimal_mark,
    is_missing,
    is_number,
    is_summary,
    looks_numeric,
    parsed,
)
from jaxevo.models.data.stamps import looks_like_stamp

HEAD_ROWS = 200
_MOST_ROWS_ABOVE_HEADER_WITH_NUMBERS = 2
_FEWEST_SUMMED_ROWS = 10
_WINCC_FOOTER = "$RT_COUNT$"
_LIMIT = r"(?i)(lo|low|lower|hi|high|upper|min|minimum|max|maximum|lsl|usl)\W*(limit|range)?\W*"
_FAILED_READING = re.compile(r"#|.*(bad|time.?out|err|fail|invalid|no data|over)", re.I)


def table_in(
    grid: pd.DataFrame,
    wanted: Sequence[Any],
    decimal: str | None,
    delimiter: str | None = None,
) -> pd.DataFrame:
    """The samples in `grid`. Columns that hold nothing but numbers are converted.

    `delimiter` is that of a text file, where a stray one shifts the cells after it.
    """
    grid = grid.fillna("").apply(lambda column: column.str.strip())
    grid.index = pd.RangeIndex(1, len(grid) + 1, name="line")
    is_filled = (grid != "").to_numpy(bool)
    if is_filled.any():
        is_comment = _is_comment(grid.iloc[:, 0])
        is_comment = is_comment & (np.arange(len(grid)) >= _first_sample(grid))
        grid = grid.loc[is_filled.any(axis=1) & ~is_comment, is_filled.any(axis=0)]
    header, first = _header(grid.iloc[: 2 * HEAD_ROWS], wanted)
    body = _without_footer(grid.iloc[first:])
    if header is not None:
        body = _without_repeats_of(grid.iloc[header:first], body)
        _refuse_other_header(grid.iloc[:header], grid.iloc[header], body)
    names = [] if header is None else list(grid.iloc[header])
    if names and names[0] in ("#", "%") and not (body.iloc[:, -1] != "").any():
        names = [*names[1:], ""]
    names = [name.lstrip("#% ") if i == 0 else name for i, name in enumerate(names)]
    if names and delimiter:
        _refuse_long_rows(body, names)
    if names and delimiter == " " and names[-1] and not (body.iloc[:, -1] != "").any():
        raise UsageError(
            f"line {grid.index[header]} has more words than there are columns, so their names are "
            "unclear. Put two spaces between the names, or quotes around them."
        )
    mark = decimal or decimal_mark(body, delimiter)
    table = body.apply(lambda column: parsed(column, mark))
    table.columns = [name or i for i, name in enumerate(names or [""] * grid.shape[1], 1)]
    is_unused = [isinstance(name, int) for name in table] & table.isna().all().to_numpy()
    table = _without_sums(table.loc[:, ~is_unused])
    table.attrs["decimal"] = mark
    return table


def _is_comment(cells: pd.Series) -> np.ndarray:
    # A pattern is slow, so it sees only the cells that begin rightly.
    is_comment = np.array(cells.str.startswith(("#", "%", "//")), bool)
    is_comment[is_comment] = cells[is_comment].str.match(r"(#|%|//)(\s|$)").to_numpy(bool)
    return is_comment


def _refuse_long_rows(body: pd.DataFrame, names: list[str]) -> None:
    named = max((i + 1 for i, name in enumerate(names) if name), default=len(names))
    if named < len(names) and (is_extra := looks_numeric(body.iloc[:, named])).any():
        raise UsageError(
            f"line {is_extra.idxmax()} has more numbers than the header has names, so its columns "
            "are unclear. Name every column, and look for a stray separator."
        )


def _refuse_other_header(above: pd.DataFrame, header: pd.Series, body: pd.DataFrame) -> None:
    """A logger that restarts with other columns goes on in the same file."""
    names = {name for name in header if name and not is_number(name)}
    is_named = np.any([cells.isin(names) for _, cells in body.iloc[:, :2].items()], axis=0)
    lines = [line for line, row in body[is_named][:HEAD_ROWS].iterrows() if len(names & {*row}) > 1]
    for line, row in above.iloc[: -_MOST_ROWS_ABOVE_HEADER_WITH_NUMBERS - 1].iterrows():
        if len(names & {*row}) > 1 and row.iloc[0] in names:
            is_sample = _cells(above.loc[line:].iloc[1:], _is_data).sum(axis=1) > 1
            if is_sample.sum() > _MOST_ROWS_ABOVE_HEADER_WITH_NUMBERS:
                lines.append(line)
    if lines:
        first, second = sorted([header.name, lines[0]])
        raise UsageError(
            f"line {second} names other columns than line {first}. Give each part its own file."
        )


def _without_sums(table: pd.DataFrame) -> pd.DataFrame:
    """Drops a last row that has no label, and holds nothing but the sums of its columns."""
    if len(table) < _FEWEST_SUMMED_ROWS:
        return table
    stands_out = False
    for _, column in table.items():
        last = column.iloc[-1]
        if pd.isna(last) or last == "":
            continue
        if column.dtype.kind != "f" or not np.isclose(last, column.iloc[:-1].sum(), 1e-5, 0):
            return table
        stands_out |= abs(last) > 2 * column.iloc[:-1].abs().max()
    return table.iloc[:-1] if stands_out else table


def _first_sample(grid: pd.DataFrame) -> int:
    return int(np.argmax(_cells(grid.iloc[:HEAD_ROWS], looks_numeric).any(axis=1)))


def _without_footer(body: pd.DataFrame) -> pd.DataFrame:
    """Drops last rows of remarks and totals, which have a label where the samples have none."""
    if not len(body):
        return body
    usual = body.iloc[:: len(body) // 20 + 1]
    is_data = _cells(usual, _is_data).mean(axis=0) >= 0.5
    end = len(body)
    while end > 1 and _is_footer(body.iloc[end - 1], usual, is_data):
        end -= 1
    return body.iloc[:end]


def _is_footer(row: pd.Series, usual: pd.DataFrame, is_data: np.ndarray) -> bool:
    cells = row.astype("string[pyarrow]")
    is_new = (usual == row).to_numpy(bool).sum(axis=0) <= 1
    is_label = (~_is_data(cells) & ~is_missing(cells)).to_numpy(bool) & is_new
    is_label &= [not re.match(r"[-+.,]*\d", cell) for cell in cells]
    if np.any(is_label & is_summary(cells).to_numpy(bool)) or cells.iloc[0] == _WINCC_FOOTER:
        return True
    first = np.argmax(cells != "")
    if not is_label[first] or _FAILED_READING.match(cells.iloc[first]):
        return False
    return bool(is_data[first] or (len(row) > 1 and (cells != "").sum() == 1))


def _without_repeats_of(heading: pd.DataFrame, body: pd.DataFrame) -> pd.DataFrame:
    """A logger writes its header again when it restarts."""
    for _, row in heading.iterrows():
        column = int(np.argmax(row != ""))
        alike = body[body.iloc[:, column] == row.iloc[column]]
        if len(alike):
            body = body.drop(alike.index[(alike == row).all(axis=1)])
    return body


def _is_data(cells: pd.Series) -> pd.Series:
    return looks_numeric(cells) | np.array([looks_like_stamp(cell) for cell in cells], bool)


def _cells(grid: pd.DataFrame, test: Any) -> np.ndarray:
    flat = pd.Series(grid.to_numpy().ravel(), dtype="string[pyarrow]")
    return test(flat).to_numpy(bool).reshape(grid.shape)


def _header(head: pd.DataFrame, wanted: Sequence[Any]) -> tuple[int | None, int]:
    """The header's row, if there is one, and the first row of samples."""
    is_number, is_blank = _cells(head, looks_numeric), _cells(head, is_missing)
    if not is_number.any():
        has_units = any(re.fullmatch(UNIT_IN_CELL, cell) for cell in head.to_numpy()[-1:].ravel())
        raise UsageError("it holds no rows of numbers." + f" {UNIT_REMEDY}" * has_units)
    late = slice(len(head) // 2, None)
    is_signal = is_number[late].sum(axis=0) > (~is_number & ~is_blank)[late].sum(axis=0)
    words = (~is_number & ~is_blank)[:, is_signal].sum(axis=1)
    asked = {name_and_unit(str(name))[0] for name in wanted if not str(name).isdecimal()}
    is_asked = _cells(head, lambda cells: cells.map(lambda cell: name_and_unit(cell)[0] in asked))
    # A row with a time stamp is a sample, even with a tag's name or a status for each value.
    is_stamp = _cells(head, _is_data) & ~is_number
    is_stamped = is_stamp[:, is_stamp[late].mean(axis=0) > 0.5].any(axis=1)
    words = np.where(is_stamped, 0, words)
    # LabVIEW's settings have a word for each channel too, and it marks their end.
    words[: np.flatnonzero(head.iloc[:, 0] == "***End_of_Header***").max(initial=-1) + 1] = 0
    is_sample = is_stamped | (is_number[:, is_signal].all(axis=1) & is_signal.any())
    is_asked = is_asked & ~is_sample[:, None]
    named = is_asked.sum(axis=1)

    # Of rows that do equally well, a title is the one that does not fit the columns.
    is_used = (~is_blank)[late].any(axis=0)
    misfit = ((head != "").to_numpy(bool) != is_used).sum(axis=1)
    header = int(np.lexsort((misfit > 0, -(named if named.any() else words)))[0])
    follows_samples = (
        is_number[:header, is_signal].all(axis=1).sum() > _MOST_ROWS_ABOVE_HEADER_WITH_NUMBERS
    )
    if not named.any() and (2 * words[header] < max(is_signal.sum(), 1) or follows_samples):
        # pandas writes the labels 0, 1, ... as a header.
        labels = [cell for cell in head.iloc[0] if cell]
        if len(labels) > 1 and labels == [str(i) for i in range(len(labels))]:
            return 0, 1
        return None, int(np.argmax((is_number.any(axis=1) | is_stamped) & (words == 0)))
    has_unit = (words > 0) | (head == "-").to_numpy(bool).any(axis=1)
    is_units = ~is_number[:, is_signal].any(axis=1) & has_unit & ~is_stamped
    # A limit has its label where the samples have a stamp or a number.
    is_limit = head.iloc[:, 0].str.fullmatch(_LIMIT).to_numpy(bool)
    is_limit = is_limit & ((is_stamp | is_number)[late, 0].mean() > 0.5)
    first = header + 1
    while first < len(head) and (is_units[first] or is_limit[first]):
        first += 1
    return header, first

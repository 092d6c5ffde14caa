"""Finding the table in a grid of text cells: its header, and where its samples begin."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxevo.errors import UsageError
from jaxevo.models.data.numbers import decimal_mark, is_missing, looks_numeric, parsed

HEAD_ROWS = 200
_MOST_ROWS_ABOVE_HEADER_WITH_NUMBERS = 2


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
        is_comment = grid.iloc[:, 0].str.match(r"(#|%|//)(\s|$)").to_numpy(bool)
        is_comment = is_comment & (np.arange(len(grid)) >= _first_sample(grid))
        grid = grid.loc[is_filled.any(axis=1) & ~is_comment, is_filled.any(axis=0)]
    # A footer has no numbers.
    while len(grid) and _is_footer(grid.iloc[-1]):
        grid = grid.iloc[:-1]
    header, first = _header(grid.iloc[: 2 * HEAD_ROWS], wanted)
    body = grid.iloc[first:]
    names = [] if header is None else list(grid.iloc[header])
    if names and names[0] in ("#", "%") and not (body.iloc[:, -1] != "").any():
        names = [*names[1:], ""]
    names = [name.lstrip("#% ") if i == 0 else name for i, name in enumerate(names)]
    if names and delimiter:
        _refuse_long_rows(body, names)
    mark = decimal or decimal_mark(body) or ("," if delimiter == ";" else None)
    table = body.apply(lambda column: parsed(column, mark))
    table.columns = [name or i for i, name in enumerate(names or [""] * grid.shape[1], 1)]
    is_unused = [isinstance(name, int) for name in table] & table.isna().all().to_numpy()
    return table.loc[:, ~is_unused]


def _refuse_long_rows(body: pd.DataFrame, names: list[str]) -> None:
    named = max((i + 1 for i, name in enumerate(names) if name), default=len(names))
    if named < len(names) and (is_extra := looks_numeric(body.iloc[:, named])).any():
        raise UsageError(
            f"line {is_extra.idxmax()} has more numbers than the header has names, so its columns "
            "are unclear. Name every column, and look for a stray separator."
        )


def _first_sample(grid: pd.DataFrame) -> int:
    return int(np.argmax(_cells(grid.iloc[:HEAD_ROWS], looks_numeric).any(axis=1)))


def _is_footer(row: pd.Series) -> bool:
    return bool(
        (row.iloc[1:] == "").all() and len(row) > 1 and not re.match(r"[-+.,]*\d", row.iloc[0])
    )


def _cells(grid: pd.DataFrame, test: Any) -> np.ndarray:
    flat = pd.Series(grid.to_numpy().ravel(), dtype="string[pyarrow]")
    return test(flat).to_numpy(bool).reshape(grid.shape)


def _header(head: pd.DataFrame, wanted: Sequence[Any]) -> tuple[int | None, int]:
    """The header's row, if there is one, and the first row of samples."""
    is_number, is_blank = _cells(head, looks_numeric), _cells(head, is_missing)
    if not is_number.any():
        raise UsageError("it holds no rows of numbers.")
    late = slice(len(head) // 2, None)
    is_signal = is_number[late].sum(axis=0) > (~is_number & ~is_blank)[late].sum(axis=0)
    words = (~is_number & ~is_blank)[:, is_signal].sum(axis=1)
    asked = {str(name).strip().casefold() for name in wanted if not str(name).isdecimal()}
    named = _cells(head, lambda cells: cells.str.lower().isin(asked)).sum(axis=1)

    header = int(np.argmax(named if named.any() else words))
    follows_samples = (
        is_number[:header, is_signal].all(axis=1).sum() > _MOST_ROWS_ABOVE_HEADER_WITH_NUMBERS
    )
    if not named.any() and (2 * words[header] < max(is_signal.sum(), 1) or follows_samples):
        # pandas writes the labels 0, 1, ... as a header.
        labels = [cell for cell in head.iloc[0] if cell]
        if len(labels) > 1 and labels == [str(i) for i in range(len(labels))]:
            return 0, 1
        return None, int(np.argmax(is_number.any(axis=1) & (words == 0)))
    has_unit = (words > 0) | (head == "-").to_numpy(bool).any(axis=1)
    is_units = ~is_number[:, is_signal].any(axis=1) & has_unit
    first = header + 1
    while first < len(head) and is_units[first]:
        first += 1
    return header, first

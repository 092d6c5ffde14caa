"""Choosing a table's columns, and reading its time stamps."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxevo.errors import UsageError, unknown_name
from jaxevo.models.data.numbers import as_floats, place

_TIME_NAME = re.compile(r"t|(time ?stamp|date.?time|time)(_?(s|ms|sec|min|h))?|date")
_UNIT = re.compile(r"\s*[(\[].*[)\]]$")
_DAY = 86_400


def source_of(table: pd.DataFrame) -> str:
    return str(table.attrs.get("source", "The table"))


def listed(names: Any) -> list[Any]:
    """One name or several, as a list."""
    return [names] if isinstance(names, str | int | np.integer) else list(names)


def position(table: pd.DataFrame, name: Any) -> int:
    """Where a column is: by its exact name, then in any letter case, then by number from 1."""
    labels, text = [str(label).strip() for label in table.columns], str(name).strip()
    for key in (str, str.casefold, _bare):
        found = [i for i, label in enumerate(labels) if key(label) == key(text)]
        if len(found) > 1:
            raise UsageError(
                f"{source_of(table)} has {len(found)} columns named {text}. Choose one by its "
                f"number: {' or '.join(str(i + 1) for i in found)}."
            )
        if found:
            return found[0]
    if text.isdecimal() and 1 <= int(text) <= len(labels):
        return int(text) - 1
    numbering = " Numbers count from 1." * text.isdecimal()
    raise UsageError(f"{source_of(table)}: {unknown_name('column', name, labels)}{numbering}")


def has_columns(table: pd.DataFrame, names: Sequence[Any]) -> bool:
    return {_bare(str(name)) for name in names} <= {_bare(str(label)) for label in table.columns}


def _bare(label: str) -> str:
    return _UNIT.sub("", label.strip()).casefold()


def signals(table: pd.DataFrame, positions: Sequence[int]) -> np.ndarray:
    columns = [as_floats(table.iloc[:, i], source_of(table)) for i in positions]
    return np.stack(columns, axis=1) if columns else np.zeros((len(table), 0))


def time_position(table: pd.DataFrame, used: Sequence[int]) -> int | None:
    """The column that is named as one of time stamps, or that holds dates."""
    found = []
    for i, (label, column) in enumerate(table.items()):
        name = _bare(str(label))
        if i in used or not (_TIME_NAME.fullmatch(name) or _holds_dates(column)):
            continue
        # T is as often a temperature.
        if name == "t" and column.dtype.kind in "iuf":
            steps = np.diff(column.to_numpy(float))
            if not len(steps) or np.mean(np.isclose(steps, np.median(steps), 0.3, 0)) < 0.5:
                continue
            if np.median(steps) == 0:
                continue
        found.append((name == "date", i))
    return min(found)[1] if found else None


def _holds_dates(column: pd.Series) -> bool:
    if column.dtype.kind in "biufc" or not len(column):
        return False
    return column.dtype.kind in "Mm" or bool(re.search(r"\d:\d\d:\d\d", str(column.iloc[0])))


def time_stamps(column: pd.Series, source: str) -> np.ndarray:
    """Numbers as they are; dates and times of day as seconds from the first."""
    if column.dtype.kind in "Mm":
        stamps = _seconds(column)
    elif column.dtype.kind in "biuf":
        stamps = column.to_numpy(float, na_value=np.nan)
    else:
        stamps = _from_text(column.astype(str).str.strip())
    if not np.isfinite(stamps).all():
        row = int(np.argmin(np.isfinite(stamps)))
        raise UsageError(
            f"{place(column, row, source)}: {column.iloc[row]!r} in column {column.name} is not a "
            "time stamp. Correct it, or take the rows as evenly spaced with time=False or "
            "--time none."
        )
    return stamps


def _seconds(moments: pd.Series) -> np.ndarray:
    known = moments.dropna()
    if not len(known):
        return np.full(len(moments), np.nan)
    return (moments - known.iloc[0]).dt.total_seconds().to_numpy(float, na_value=np.nan)


def _from_text(text: pd.Series) -> np.ndarray:
    text = text.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    if not text.iloc[:5].str.contains(r"\d[-/:. ]\w+[-/:., ]|\d:\d").any():
        return pd.to_numeric(text, errors="coerce").to_numpy(float)
    readings: list[np.ndarray] = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        for form in ({"format": "ISO8601"}, {}, {"dayfirst": True}, {"format": "mixed"}):
            if len(readings) in (1, 3) and any(np.isfinite(stamps).all() for stamps in readings):
                break
            readings.append(_seconds(pd.to_datetime(text, errors="coerce", utc=True, **form)))
    # With day and month exchanged, a log would leap by months.
    stamps = min(readings, key=lambda s: (np.isnan(s).sum(), np.nansum(np.abs(np.diff(s)))))
    is_time_of_day = re.fullmatch(r"\d\d?:[\d:.]+ ?([ap]m)?", text.iloc[0], re.I)
    return np.unwrap(stamps, period=_DAY) if is_time_of_day else stamps

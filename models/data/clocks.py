"""Finding the columns that hold a table's time.

Dates and times of day are known by their content. Plain numbers that rise evenly may as well be a
ramp or a total, so for them the column's name and place count too.
"""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxevo.errors import UsageError
from jaxevo.models.data import columns
from jaxevo.models.data.stamps import (
    DAY,
    HOUR,
    Stamps,
    looks_like_stamp,
    read_date_and_time,
    read_stamps,
    typical_step,
)

INDEX = -1
_SAMPLED_ROWS, _STEPS_TO_TELL = 1000, 3
_TIME = (
    "time|zeit|uhrzeit|temps|heure|tiempo|hora|tempo|timp|tijd|tid|aika|czas|čas|idő|zaman|waktu"
    "|время|时间|時間|時刻|日時|시간|시각"
)
_TIME_UNIT = "[mnu\u03bc]?s|m?secs?|(milli)?seconds?|min|minutes?|h|hrs?|hours?|d|days?|utc"
_TIME_NAME = re.compile(
    rf"((date|local|elapsed|unix) ?)?({_TIME}|date|datum|epoch|hhmm(ss)?)( ?(stamp|stempel))?"
    rf"( ?({_TIME_UNIT}))?"
)
_TIME_HINT = re.compile(
    rf"(\w+ )?(ts?|tout|secs?|seconds?|minutes|hours|millis|ms|x value|x axis)( ({_TIME_UNIT}))?"
    rf"|.*({_TIME}|stamp|date|elapsed|epoch|clock|utc|unix)\b.*"
)
# Names of a column that divides coarser stamps, with its unit and theirs in seconds.
_SUBDIVISIONS = {
    "millitm|ms|msecs?|millis(ec(ond)?s?)?": (1e-3, 1),
    "[uµ]secs?|micros(ec(ond)?s?)?": (1e-6, 1),
    "ns|nsecs?|nanos(ec(ond)?s?)?": (1e-9, 1),
    "hour|hr|stunde|hour ending": (HOUR, DAY),
}
_DATE_FIELDS = ("year", "month", "day", "hour", "minute", "second")


class Clock(NamedTuple):
    """Where a table's time is.

    Attributes:
        positions: One column or `INDEX`; a date and a time of day; or a year, a month and so on.
        is_guess: Whether the columns could also be a signal.
        counts_rows: Whether it only numbers the samples, and so gives no sample time.
        last_unit: In seconds, where the last column counts the hours or milliseconds of the others.
    """

    positions: tuple[int, ...]
    is_guess: bool = False
    counts_rows: bool = False
    last_unit: float | None = None

    def cells(self, table: pd.DataFrame) -> list[pd.Series]:
        return [_column(table, position) for position in self.positions]

    def name(self, table: pd.DataFrame) -> str:
        return " and ".join(str(cells.name) for cells in self.cells(table))

    def labels(self, table: pd.DataFrame) -> pd.Series:
        """The stamps as the user wrote them."""
        first, *others = self.cells(table)
        if not others:
            return first
        return first.astype(str).str.cat([cells.astype(str).to_numpy() for cells in others], " ")

    def read(self, table: pd.DataFrame, sample_time: float | None = None) -> Stamps:
        cells = self.cells(table)
        if self.last_unit:
            stamps = Clock(self.positions[:-1]).read(table, sample_time)
            counts = pd.to_numeric(cells[-1], errors="coerce").to_numpy(float, na_value=np.nan)
            return stamps._replace(times=stamps.times + self.last_unit * counts)
        if len(cells) > 2:
            fields = dict(zip(_DATE_FIELDS, (field.to_numpy() for field in cells), strict=False))
            return read_stamps(pd.to_datetime(fields, errors="coerce"))
        return read_date_and_time(*cells) if len(cells) == 2 else read_stamps(cells[0], sample_time)


class _Steps(NamedTuple):
    """Shares of a column's steps: those that move, go the main way, are near and at the usual."""

    total: int
    moving: float
    one_way: float
    regular: float
    even: float
    is_falling: bool

    @classmethod
    def of(cls, times: np.ndarray) -> "_Steps":
        times = times[np.isfinite(times)]
        steps = np.diff(times)
        if not steps.any():
            return cls(len(steps), 0, 0, 0, 0, False)
        rises, falls = np.sum(steps > 0), np.sum(steps < 0)
        misfit = np.abs(steps / typical_step(times) - (1 if rises >= falls else -1))
        return cls(
            len(steps),
            (rises + falls) / len(steps),
            max(rises, falls) / (rises + falls),
            float(np.mean(misfit < 0.3)),
            float(np.mean(misfit < 0.01)),
            falls > rises,
        )


def find_clock(table: pd.DataFrame, time: Any, signals: Collection[int]) -> Clock | None:
    """The table's time, where `time` is as in `read_records`. The `signals` are never taken."""
    if time is False or not len(table):
        return None
    spare = [position for position in range(table.shape[1]) if position not in signals]
    for position in spare:
        if table.columns[position] != time and (clock := _subdivided(table, time, spare, position)):
            return clock
    return _clock_among(table, time, spare)


def check_shared_clock(table: pd.DataFrame, clock: Clock, signals: Collection[int]) -> None:
    """Refuses signals that each follow a time column of their own, where those disagree."""

    def stem(position: int) -> str:
        label, signal = (str(name).casefold() for name in table.columns[position : position + 2])
        shared = re.findall(r"[^\W\d_]+", signal)
        return " ".join(word for word in re.findall(r"[^\W\d_]+", label) if word not in shared)

    first = clock.positions[0]
    if len(clock.positions) > 1 or not 0 <= first < table.shape[1] - 1:
        return
    for other in (signal - 1 for signal in signals):
        if other in (INDEX, first) or other in signals or stem(other) != stem(first):
            continue
        pair = [_column(table, first), _column(table, other)]
        is_written = [_holds_stamps(column) for column in pair]
        if not all(is_written) and (any(is_written) or not stem(first)):
            continue
        both = pd.concat(pair, ignore_index=True)
        times, other_times = np.split(read_stamps(both.rename(table.columns[first])).times, 2)
        is_apart = np.abs(other_times - times) > typical_step(times) / 2
        if _Steps.of(other_times).one_way > 0.99 and is_apart.mean() > 0.1:
            raise UsageError(
                f"{columns.source_of(table)}: the signals have different times, in columns "
                f"{first + 1} and {other + 1}. Export them at the same times, or name the column "
                "that holds for all with time= or --time."
            )


def _subdivided(table: pd.DataFrame, time: Any, spare: list[int], position: int) -> Clock | None:
    """Stamps that several rows share, with the column at `position` if it tells those apart."""
    name = str(table.columns[position]).strip()
    units = next((u for form, u in _SUBDIVISIONS.items() if re.fullmatch(form, name, re.I)), None)
    if units is None or table.dtypes.iloc[position].kind not in "iuf":
        return None
    unit, whole = units
    if not table.iloc[:, position].between(0, whole / unit).all():
        return None
    coarse = _clock_among(table, time, [i for i in spare if i != position])
    if coarse is None or position in coarse.positions or len(coarse.positions) > 2:
        return None
    head = table.iloc[:_SAMPLED_ROWS]
    stamps = coarse.read(head)
    if stamps.kind == "number" or np.diff(stamps.times).all() or np.any(stamps.times % whole):
        return None
    clock = Clock((*coarse.positions, position), last_unit=unit)
    steps = _Steps.of(clock.read(head).times)
    return clock if steps.one_way > 0.95 else None


def _clock_among(table: pd.DataFrame, time: Any, spare: list[int]) -> Clock | None:
    if time is not None:
        chosen = columns.position(table, time)
        pair = _date_and_time(table, sorted({*spare, chosen}))
        return pair if pair and chosen in pair.positions else Clock((chosen,))
    if table.index.dtype.kind in "Mm":
        return Clock((INDEX,))
    if split := _date_fields(table, spare) or _date_and_time(table, spare):
        return split
    if table.index.dtype.kind not in "iu" or _naming(table.index.name):
        spare = [INDEX, *spare]
    ranked = [(_rank(table, position), position) for position in spare]
    candidates = [(*found, position) for found, position in ranked if found]
    if not candidates:
        return _counter(table) if 0 in spare else None
    _, is_guess, position = max(candidates, key=lambda candidate: candidate[0])
    return Clock((position,), is_guess)


def is_named_as_time(label: str) -> bool:
    return label in ("t", "ts", "tout") or _naming(label) == 2


def _column(table: pd.DataFrame, position: int) -> pd.Series:
    if position == INDEX:
        levels = [table.index.get_level_values(i) for i in range(table.index.nlevels)]
        index = next((level for level in levels if level.dtype.kind in "Mm"), levels[-1])
        return index.to_series(name=index.name or "index")
    return table.iloc[:, position]


def _naming(label: Any) -> int:
    """2 for a name of time, 1 for one that hints at it, and 0 for any other."""
    name, unit = columns.name_and_unit(str(label))
    name = re.sub(r"^(\w+\.)+(?=\w+\.)", "", name)  # Of nested structs, the innermost.
    name = re.sub(r"[\W_]+", " ", name).strip()
    has_time_unit = bool(re.fullmatch(rf"{_TIME_UNIT}|[hms:.]{{4,}}", unit))
    if _TIME_NAME.fullmatch(name):
        return 2
    if re.search("remain|left|until", name) or (unit and not has_time_unit):
        return 0
    return int(has_time_unit or bool(_TIME_HINT.fullmatch(name)))


def _holds_stamps(column: pd.Series) -> bool:
    if column.dtype.kind in "biufc":
        return False
    cells = column.iloc[:5]
    is_period = isinstance(column.dtype, pd.PeriodDtype)
    return (
        column.dtype.kind in "Mm" or is_period or 2 * sum(map(looks_like_stamp, cells)) > len(cells)
    )


def _rank(table: pd.DataFrame, position: int) -> tuple[tuple[bool, ...], bool] | None:
    """How well a column does as the time, and whether that is a guess. None if it does not."""
    column = _column(table, position)
    naming, is_leading = _naming(column.name), position <= 0
    if str(column.name).strip() == "T" and not is_leading:
        naming = 0  # Among the signals it is a temperature.
    is_written = _holds_stamps(column)
    if not (is_written or naming or column.dtype.kind in "iuf"):
        return None
    head = column.iloc[:_SAMPLED_ROWS]
    if not (is_written or naming == 2):
        numbers = pd.to_numeric(head, errors="coerce").to_numpy(float, na_value=np.nan)
        if _Steps.of(numbers).one_way < 0.75:
            return None
    try:
        stamps = read_stamps(head)
    except UsageError:  # Its unit is ambiguous, which matters only if it is chosen.
        stamps = Stamps(head.to_numpy(float, na_value=np.nan), "number")
    steps = _Steps.of(stamps.times)
    advances = steps.moving > 0.5 and steps.one_way > 0.75
    is_date = stamps.kind == "date"
    rank = (advances, is_date and (is_written or naming > 0), is_written, naming == 2, naming == 1)
    if is_written or naming == 2:
        is_credible = advances or naming == 2 or is_leading or (is_date and steps.moving > 0.01)
        return (rank, False) if is_credible and _varies(column) else None

    is_even = steps.even >= 0.8
    if steps.total < _STEPS_TO_TELL:
        return None
    is_jittery = steps.regular >= 0.5 and (is_leading or (is_date and naming) or _is_t(column))
    # A solver with a variable step gives a time that has no usual step, but never turns round.
    is_uneven = advances and steps.one_way > 0.99
    is_uneven &= _is_t(column) or (is_leading and naming > 0 and str(column.name).strip() != "T")
    if not (is_even or is_jittery or is_uneven):
        return None
    if not naming:
        return (rank, True) if is_date else None
    return rank, not (is_date or _is_t(column) or (is_even and not steps.is_falling))


def _is_t(column: pd.Series) -> bool:
    """Also as a struct's field. In capitals it is as often a temperature."""
    return bool(re.match(r"(\w+\.)*(ts?|tout)\b|(\w+\.)+[Tt]ime$", str(column.name).strip()))


def _varies(column: pd.Series) -> bool:
    return column.iloc[:_SAMPLED_ROWS].nunique() > 1 or column.nunique() > 1


def _date_fields(table: pd.DataFrame, spare: list[int]) -> Clock | None:
    names = {columns.name_and_unit(str(table.columns[i]))[0]: i for i in spare}
    fields = [field for field in _DATE_FIELDS if field in names]
    if len(fields) < 3 or tuple(fields) != _DATE_FIELDS[: len(fields)]:
        return None
    return Clock(tuple(names[field] for field in fields))


def _date_and_time(table: pd.DataFrame, spare: list[int]) -> Clock | None:
    """A column of whole days, and one of times of day."""
    if len(spare) < 2:
        return None
    days, clocks = [], []
    for position in spare:
        head = table.iloc[:_SAMPLED_ROWS, position]
        if _holds_stamps(head):
            stamps = read_stamps(head)
        elif _naming(head.name) == 2 and head.dtype.kind in "iuf":
            stamps = _days_or_digits(head)
        else:
            continue
        if stamps.origin is not None and not np.any((stamps.origin + stamps.times) % DAY > 0):
            days.append(position)
        elif stamps.kind == "clock" and head.dtype.kind != "m":
            clocks.append(position)
    pairs = [(day, clock) for day in days for clock in clocks]
    for pair in sorted(pairs, key=lambda pair: abs(pair[0] - pair[1])):
        day, clock = (table.iloc[:, position] for position in pair)
        if re.fullmatch(r"\d+:\d\d[.,]\d+", str(clock.iloc[0])):  # Minutes and seconds.
            continue
        # A date that stays while the clock passes midnight is that of something else.
        if _varies(day) or not _passes_midnight(clock):
            return Clock(pair)
    return None


def _passes_midnight(clock: pd.Series) -> bool:
    # The sample time says that two fields are hours and minutes.
    times = read_stamps(clock, sample_time=HOUR).times
    return bool(np.any((times < 0) | (times >= DAY)))


def _days_or_digits(head: pd.Series) -> Stamps:
    try:
        return read_stamps(head)
    except UsageError:  # Beside a date, HHMM is not ambiguous.
        return Stamps(np.zeros(0), "clock")


def _counter(table: pd.DataFrame) -> Clock | None:
    """A first column that counts evenly. It matters where it skips, or counts down."""
    column = table.iloc[:, 0]
    if column.dtype.kind not in "iuf" or len(column) <= 2 * _STEPS_TO_TELL:
        return None
    steps = np.diff(column.to_numpy(float, na_value=np.nan))
    if not (np.all(steps > 0) or np.all(steps < 0)):
        return None
    step = np.median(steps)
    multiples = np.round(steps / step)
    if np.mean(multiples == 1) < 0.9 or not np.allclose(steps / step, multiples, 0, 1e-4):
        return None
    if step > 0 and np.all(multiples == 1):
        return None
    if step < 0 and not re.fullmatch(r"\d*|Unnamed: \d+", str(column.name)):
        raise UsageError(
            f"{columns.source_of(table)}: the first column, {column.name}, counts down evenly, so "
            "the newest row may come first. If it is the time, name it with time= or --time. If "
            "not, say time=False or --time none."
        )
    return Clock((0,), is_guess=True, counts_rows=bool(abs(step) == 1))

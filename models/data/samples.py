"""The one check of a log's rows, for models and detectors, whole or in pieces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from jaxevo.errors import UsageError
from jaxevo.models.data import columns, flags, rounding, spacing
from jaxevo.models.data.clocks import Clock, check_shared_clock, find_clock
from jaxevo.models.data.numbers import as_floats, place
from jaxevo.models.data.stamps import Stamps, typical_step

_REMEMBERED_ROWS, _REMEMBERED_STEPS = 50, 1000
_RARE_LOSS = 0.02
_ROW_NUMBERS = (None, "line", "row")
_AS_THEY_ARE = "take the rows as evenly spaced with time=False or --time none."


@dataclass(frozen=True)
class Samples:
    """A table's rows, from the oldest to the newest.

    Attributes:
        rows: Their positions in the table.
        values: The inputs and then the outputs, with NaN for a missing one.
        steps: How many sample times each row follows the one before it. 0 means that it replaces
            that row. They are whole numbers if the log `is_even`.
        sample_time: As these rows show it, or None.
    """

    rows: np.ndarray
    values: np.ndarray
    steps: np.ndarray
    is_even: bool = True
    sample_time: float | None = None
    clock: Clock | None = None


@dataclass
class _Window:
    """New rows of a log with the last ones before them, and the notes on the new ones.

    Attributes:
        order: The table's rows from the oldest to the newest, which is the order of `values`.
        earlier: How many of them were read before.
    """

    table: pd.DataFrame
    values: np.ndarray
    order: np.ndarray
    earlier: int
    notes: dict[str, str] = field(default_factory=dict)

    @property
    def source(self) -> str:
        return columns.source_of(self.table)

    @property
    def first_new_step(self) -> int:
        return max(self.earlier - 1, 0)

    def reverse(self) -> None:
        self.order = self.order[::-1]
        self.values = self.values[::-1]

    def place_after(self, is_flagged: np.ndarray) -> str:
        """The row after the first step that is flagged."""
        return place(self.table, self.order[1 + np.argmax(is_flagged)], self.source)

    def note(self, kind: str, is_flagged: np.ndarray, text: str) -> None:
        if is_flagged[self.first_new_step :].any():
            is_new = np.arange(len(is_flagged)) >= self.first_new_step
            self.notes[kind] = f"{self.place_after(is_flagged & is_new)}: {text}"


class LogReader:
    """Checks one log. Each piece is judged with the last rows before it.

    A piece that is refused leaves the reader as it was.

    Args:
        time: As in `read_records`.
        sample_time: The one that the log must have, if any.
        note: Is told once of each kind of repair.
        can_resample: Whether the caller copes with a sample time that changes on the way.
    """

    def __init__(
        self,
        time: Any,
        sample_time: float | None,
        note: Callable[[str], None],
        can_resample: bool = True,
    ) -> None:
        self._time = time
        self._sample_time = sample_time
        self._tell = note
        self._can_resample = can_resample
        self._noted: set[str] = set()
        self._opc_columns: set[Any] = set()
        self._last_rows: pd.DataFrame | None = None
        self._last_values = np.zeros(0)
        self._last_steps = np.zeros(0)
        self._has_coarse_stamps = False
        self._clock: Clock | None = None
        self._is_newest_first = False

    def read(self, table: pd.DataFrame, inputs: Sequence[int], outputs: Sequence[int]) -> Samples:
        """The next rows, given the positions of their signals."""
        signals = [*inputs, *outputs]
        values = self._values(table, signals)
        if table.shape[1] > len(signals):
            self._clear_bad(values, table, signals)
        rows = np.arange(len(table))
        is_numbered = isinstance(table.index, pd.RangeIndex) and table.index.name in _ROW_NUMBERS
        has_only_signals = is_numbered and table.shape[1] == len(signals)
        if self._time is False or not len(table) or (has_only_signals and self._time is None):
            return Samples(rows, values, np.ones(len(table)))

        window = self._window(table, values)
        clock = self._clock or find_clock(window.table, self._time, signals)
        samples = Samples(rows, values, np.ones(len(table)))
        if clock:
            if self._time is None and not self._clock:
                check_shared_clock(window.table, clock, signals)
            samples = self._timed(window, clock, len(inputs))
        for kind, text in window.notes.items():
            self._note(kind, text)

        last = window.order[-_REMEMBERED_ROWS:]
        self._last_rows = window.table.iloc[last.min() : last.max() + 1]
        if window.table is table:  # The caller may fill it again.
            self._last_rows = self._last_rows.copy()
        self._last_values = window.values[-_REMEMBERED_ROWS:].copy()
        self._is_newest_first = bool(last[0] > last[-1])
        if clock and not clock.is_guess and len(window.table) > spacing.FEWEST_STEPS:
            self._clock = clock
        return samples

    def _window(self, table: pd.DataFrame, values: np.ndarray) -> _Window:
        earlier = self._last_rows
        if earlier is None or not earlier.columns.equals(table.columns):
            self._clock = None
            return _Window(table, values, np.arange(len(table)), 0)
        order = np.arange(len(earlier) + len(table))
        if self._is_newest_first:
            joined = pd.concat([table, earlier])
            order = order[::-1]
            values = values[::-1]
        else:
            joined = pd.concat([earlier, table])
        joined.attrs = table.attrs
        return _Window(joined, np.concatenate([self._last_values, values]), order, len(earlier))

    def _note(self, kind: str, text: str) -> None:
        if kind not in self._noted:
            self._noted.add(kind)
            self._tell(text)

    def _values(self, table: pd.DataFrame, signals: list[int]) -> np.ndarray:
        chosen = table if signals == list(range(table.shape[1])) else table.take(signals, axis=1)
        if all(dtype.kind in "biuf" for dtype in chosen.dtypes):
            values = chosen.to_numpy(float, copy=True, na_value=np.nan)
            if not np.isinf(values).any():
                return np.ascontiguousarray(values)
        source = columns.source_of(table)
        values = np.empty((len(table), len(signals)))
        for i, position in enumerate(signals):
            column = table.iloc[:, position]
            values[:, i], words = as_floats(column, source, table.attrs.get("decimal"))
            if len(words):
                self._note(
                    f"words in {column.name}",
                    f"{place(table, words[0], source)}: {str(column.iloc[words[0]])!r} is the "
                    f"first of {len(words):,} cells of text in column {column.name}. They count "
                    "as missing values.",
                )
        return values

    def _clear_bad(self, values: np.ndarray, table: pd.DataFrame, signals: list[int]) -> None:
        self._note_unassigned_quality(table, signals)
        for signal, position in flags.quality_columns(table, signals).items():
            if position in signals:
                continue
            quality = table.iloc[:, position]
            if flags.holds_opc_codes(quality):  # A later piece may hold only bad ones.
                self._opc_columns.add(quality.name)
            if (is_bad := flags.is_bad(quality, quality.name in self._opc_columns)).any():
                values[is_bad, signals.index(signal)] = np.nan
                name = table.columns[signal]
                self._note(
                    f"quality of {name}",
                    f"{place(table, int(np.argmax(is_bad)), columns.source_of(table))}: the first "
                    f"of {is_bad.sum():,} values of {name} whose quality is bad. They count as "
                    "missing values.",
                )

    def _note_unassigned_quality(self, table: pd.DataFrame, signals: list[int]) -> None:
        """A bare `Quality` may be that of a signal, of the whole row, or of the plant's product."""
        for position, label in enumerate(table.columns):
            if position in signals or not flags.is_quality(label):
                continue
            quality = table.iloc[:, position]
            if (is_bad := flags.is_bad(quality, flags.holds_opc_codes(quality))).any():
                self._note(
                    f"unassigned {label}",
                    f"{place(table, int(np.argmax(is_bad)), columns.source_of(table))}: column "
                    f"{label} says that {is_bad.sum():,} rows are bad, but not in which signal, so "
                    "their values are used. To leave them out, name it after its signal, as in "
                    f"{table.columns[signals[-1]]}.{label}.",
                )

    def _timed(self, window: _Window, clock: Clock, inputs: int) -> Samples:
        expected = None if clock.counts_rows else self._sample_time
        steps = _forward_steps(window, _stamps(window, clock, expected), expected)
        is_coarse = _has_coarse_stamps(window, steps, inputs, expected, self._has_coarse_stamps)
        if is_coarse:
            steps = _with_shared_stamps_spread(window, steps, clock, expected)
        else:
            steps = _with_rows_replaced(window, steps, expected)
        if not clock.counts_rows:
            steps = _without_rounding(window, steps, expected)

        new_steps = steps[window.first_new_step :]
        history = np.append(self._last_steps, new_steps[new_steps > 0])
        shown = spacing.sample_time_of(history)
        if expected and shown:
            spacing.check_sample_time(history, shown, expected, window.source)
        # A short piece tells the sample time poorly.
        is_telling = len(history) >= spacing.ENOUGH_STEPS and not window.earlier
        sample_time = (shown if is_telling else expected or shown) or 1.0
        if not self._can_resample:
            spacing.check_steadiness(history, expected or sample_time, window.source)
        self._last_steps = history[-_REMEMBERED_STEPS:].copy()
        self._has_coarse_stamps |= is_coarse and len(steps) >= spacing.ENOUGH_STEPS

        counts, is_even = spacing.in_samples(steps, sample_time)
        if not is_even:
            treatment = "interpolated" if self._can_resample else "taken as sampled"
            window.note(
                "uneven",
                (np.abs(counts - 1) >= spacing.JITTER) & (counts > 0),
                f"uneven time stamps. The signals were {treatment} every {sample_time:g}.",
            )
        _note_gaps(window, counts, is_even)
        rows = window.order[window.earlier :]
        return Samples(
            rows - rows.min(),
            window.values[window.earlier :],
            np.append(1, counts)[window.earlier :],
            is_even,
            None if clock.counts_rows else shown,
            clock,
        )


def _stamps(window: _Window, clock: Clock, expected: float | None) -> Stamps:
    table = window.table
    stamps = clock.read(table, expected)
    if not (is_stamp := np.isfinite(stamps.times)).all():
        row = int(np.argmin(is_stamp))
        raise UsageError(
            f"{place(table, row, window.source)}: {str(clock.labels(table).iloc[row])!r} in column "
            f"{clock.name(table)} is not a time stamp. Correct it, or {_AS_THEY_ARE}"
        )
    if clock.is_guess:
        window.notes["guess"] = (
            f"{window.source}: the column {clock.name(table)} was taken for the time. If it is "
            f"not, name another with time=, or {_AS_THEY_ARE}"
        )
    if stamps.doubt:
        window.notes["doubt"] = (
            f"{window.source}: the time in column {clock.name(table)} {stamps.doubt}."
        )
    return stamps


def _forward_steps(window: _Window, stamps: Stamps, expected: float | None) -> np.ndarray:
    """The steps in time, once a log that is newest first is turned round."""
    steps = np.diff(stamps.times)
    if not window.earlier and np.sum(steps < 0) > np.sum(steps > 0):
        window.reverse()
    if window.order[0] > window.order[-1]:
        steps = -steps[::-1]
    if stamps.origin is not None:
        moments = stamps.origin + stamps.times[window.order[1:]]
        shifts = spacing.clock_changes(steps, moments, expected)
        shifts[spacing.repeated_rows(steps, window.values)] = 0
        steps = steps + shifts
        remedy = "The rows were taken to follow one another."
        window.note("hour back", shifts > 0, f"local time goes back an hour. {remedy}")
        window.note("hour forward", shifts < 0, f"local time skips an hour. {remedy}")
    if np.any(steps < 0):
        raise UsageError(
            f"{window.place_after(steps < 0)}: the time stamp goes back. Sort the rows, give each "
            f"experiment a file of its own, or {_AS_THEY_ARE}"
        )
    return steps


def _has_coarse_stamps(
    window: _Window, steps: np.ndarray, inputs: int, expected: float | None, had: bool
) -> bool:
    if steps.all():
        return False
    outputs = window.values[:, inputs:]
    measured = outputs if np.isfinite(outputs).any() else window.values
    return had or rounding.are_stamps_coarse(steps, measured, expected)


def _with_shared_stamps_spread(
    window: _Window, steps: np.ndarray, clock: Clock, expected: float | None
) -> np.ndarray:
    _refuse_interleaved(window.table.iloc[window.order[:_REMEMBERED_STEPS]], steps, clock)
    if steps.any():
        window.note(
            "coarse",
            steps == 0,
            "rows share their stamps, and were spread evenly. Such stamps can hide a lost row.",
        )
    steady = rounding.without_jitter(steps, fewest=1)
    return rounding.spread_evenly(steps, expected) if steady is None else steady


def _with_rows_replaced(window: _Window, steps: np.ndarray, expected: float | None) -> np.ndarray:
    """A step stays 0 where a row replaces the one before it."""
    if steps.all():
        return steps
    is_repeat = spacing.repeated_rows(steps, window.values)
    is_second = (steps == 0) & ~is_repeat
    window.note("repeat", is_repeat, f"the first of {is_repeat.sum():,} repeated rows, left out.")
    window.note(
        "second",
        is_second,
        f"the first of {is_second.sum():,} rows that repeat a time stamp with other values. The "
        "later row holds from then on.",
    )
    if is_second[0]:  # No other row shows the plant before a step at the start.
        first = expected or np.nan_to_num(typical_step(np.cumsum(steps)), nan=1)
        return np.append(first, steps[1:])
    return steps


def _without_rounding(window: _Window, steps: np.ndarray, expected: float | None) -> np.ndarray:
    if steps.all() and (steady := rounding.without_jitter(steps)) is not None:
        return steady
    found = rounding.rounding_of(steps, expected)
    if found is None:
        return steps
    if not found.is_doubtful:
        return found.steps
    window.notes["rounded"] = (
        f"{window.source}: samples are skipped at regular intervals. If instead the stamps are "
        f"rounded, and a row was logged every {found.step:.3g}, {_AS_THEY_ARE}"
    )
    return steps


def _refuse_interleaved(table: pd.DataFrame, steps: np.ndarray, clock: Clock) -> None:
    """Rows that share stamps may also belong to several plants, which some column then names."""
    stamp = np.append(0, np.cumsum(steps > 0))[: len(table)]
    if stamp[-1] < spacing.FEWEST_STEPS:
        return
    for position, (name, column) in enumerate(table.items()):
        codes, labels = pd.factorize(column)
        if position in clock.positions or not 1 < len(labels) <= np.bincount(stamp).max():
            continue
        if len(set(zip(stamp, codes, strict=True))) == len(stamp):
            raise UsageError(
                f"{columns.source_of(table)} has a row for each {name} at each time stamp. Keep "
                f"the rows of one {name}, or {_AS_THEY_ARE}"
            )


def _note_gaps(window: _Window, counts: np.ndarray, is_even: bool) -> None:
    if not np.any(counts > 1):
        return
    is_gap = spacing.follows_gap(counts)
    if is_even:
        skipped = np.where(is_gap, 0, np.maximum(counts - 1, 0))
        total = skipped[window.first_new_step :].sum()
        text = f"the first of {total:,.0f} skipped samples. They were bridged."
        is_often = np.sum(skipped > 0) > max(_RARE_LOSS * len(counts), spacing.FEWEST_STEPS)
        if is_often and "rounded" not in window.notes:
            text += f" If instead the stamps lack digits, export more, or {_AS_THEY_ARE}"
        window.note("skip", skipped > 0, text)
    window.note(
        "gap",
        is_gap,
        f"follows a gap of more than {spacing.LONGEST_BRIDGED} samples. Such gaps divide the log "
        f"into {is_gap.sum() + 1:,} records.",
    )

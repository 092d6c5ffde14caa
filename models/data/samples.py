"""The one check of a log's rows, for models and detectors, whole or in pieces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxevo.errors import UsageError
from jaxevo.models.data import columns
from jaxevo.models.data.clocks import Clock, find_clock
from jaxevo.models.data.numbers import as_floats, place
from jaxevo.models.data.stamps import DAY, HOUR, typical_step

LONGEST_BRIDGED = 10
SAME_SAMPLE_TIME = 0.02
_JITTER = 0.3
_REMEMBERED_ROWS, _REMEMBERED_STEPS = 50, 1000
# How many steps show another sample time: a far one, and a near one.
_FEWEST_STEPS, _ENOUGH_STEPS = 5, 20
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


def follows_gap(steps: np.ndarray) -> np.ndarray:
    """Which steps are too long to bridge."""
    return steps > LONGEST_BRIDGED + 1.5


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
        self._last_rows: pd.DataFrame | None = None
        self._last_values = np.zeros(0)
        self._last_steps = np.zeros(0)
        self._clock: Clock | None = None
        self._is_newest_first = False

    def read(self, table: pd.DataFrame, inputs: Sequence[int], outputs: Sequence[int]) -> Samples:
        """The next rows, given the positions of their signals."""
        signals = [*inputs, *outputs]
        values = self._values(table, signals)
        rows = np.arange(len(table))
        has_only_signals = table.shape[1] == len(signals) and isinstance(table.index, pd.RangeIndex)
        if self._time is False or not len(table) or (has_only_signals and self._time is None):
            return Samples(rows, values, np.ones(len(table)))

        earlier = self._last_rows
        if earlier is None or not earlier.columns.equals(table.columns):
            earlier, self._clock = table.iloc[:0], None
        window = _joined(earlier, table, self._is_newest_first)
        window_values = values
        if len(earlier):
            parts = [self._last_values, values]
            window_values = np.concatenate(parts[::-1] if self._is_newest_first else parts)
        clock = self._clock or find_clock(window, self._time, signals)
        order = np.arange(len(window))
        samples = Samples(rows, values, np.ones(len(table)))
        if clock:
            order, samples = self._timed(window, window_values, len(inputs), len(earlier), clock)
            self._is_newest_first = bool(order[0] > order[-1])

        last = np.sort(order[-_REMEMBERED_ROWS:])
        self._last_rows = window.iloc[last[0] : last[-1] + 1].copy()
        self._last_values = window_values[last]
        if clock and not clock.is_guess and len(window) > _FEWEST_STEPS:
            self._clock = clock
        return samples

    def _note(self, kind: str, text: str) -> None:
        if kind not in self._noted:
            self._noted.add(kind)
            self._tell(text)

    def _values(self, table: pd.DataFrame, signals: list[int]) -> np.ndarray:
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

    def _timed(
        self, window: pd.DataFrame, values: np.ndarray, inputs: int, earlier: int, clock: Clock
    ) -> tuple[np.ndarray, Samples]:
        """The order of the window's rows in time, and the samples after the `earlier` ones."""
        source = columns.source_of(window)
        expected = None if clock.counts_rows else self._sample_time
        stamps = clock.read(window, expected)
        name = " and ".join(str(cells.name) for cells in clock.cells(window))
        if not (is_stamp := np.isfinite(stamps.times)).all():
            row = int(np.argmin(is_stamp))
            raise UsageError(
                f"{place(window, row, source)}: {str(clock.labels(window).iloc[row])!r} in column "
                f"{name} is not a time stamp. Correct it, or {_AS_THEY_ARE}"
            )
        order = np.arange(len(window))
        steps = np.diff(stamps.times)
        if self._is_newest_first or (not earlier and np.sum(steps < 0) > np.sum(steps > 0)):
            order, steps, values = order[::-1], -steps[::-1], values[::-1]
        first_new = max(earlier - 1, 0)
        notes: dict[str, str] = {}

        def where(flags: np.ndarray) -> str:
            """The row after the first step that is flagged."""
            return place(window, order[1 + np.argmax(flags)], source)

        def note(kind: str, flags: np.ndarray, text: str) -> None:
            flags = flags & (np.arange(len(flags)) >= first_new)
            if flags.any():
                notes[kind] = f"{where(flags)}: {text}"

        is_repeat = repeated_rows(steps, values)
        if stamps.origin is not None:
            moments = stamps.origin + stamps.times[order[1:]]
            shifts = np.where(is_repeat, 0, _clock_changes(steps, moments, expected))
            steps = steps + shifts
            note("back", shifts > 0, "local time goes back an hour. The rows were taken to go on.")
            note("on", shifts < 0, "local time skips an hour. The rows were taken to go on.")
        if np.any(steps < 0):
            raise UsageError(
                f"{where(steps < 0)}: the time stamp goes back. Sort the rows, give each "
                f"experiment a file of its own, or {_AS_THEY_ARE}"
            )

        if _is_coarse(
            steps, values[:, inputs:] if np.isfinite(values[:, inputs:]).any() else values
        ):
            _refuse_interleaved(window.iloc[order], steps, clock)
            if steps.any():
                note("coarse", steps == 0, "rows share their stamps, and were spread evenly.")
            steps = _spread(steps, expected)
        else:
            is_second = (steps == 0) & ~is_repeat
            note("repeat", is_repeat, f"the first of {is_repeat.sum():,} repeated rows, left out.")
            note(
                "second",
                is_second,
                f"the first of {is_second.sum():,} rows that repeat a time stamp with other "
                "values. The later row holds from then on.",
            )
            if is_second[:1].any():  # Nothing else shows the plant before a step at the start.
                steps[0] = np.nan_to_num(expected or typical_step(stamps.times), nan=1)

        history = np.append(self._last_steps, steps[first_new:][steps[first_new:] > 0])
        step = _sample_time_of(history)
        if expected and step:
            self._check_sample_time(history, step, expected, source)
        # A short piece tells the sample time poorly.
        unit = (step if len(history) >= _ENOUGH_STEPS and not earlier else expected or step) or 1.0
        counts, is_even = _in_samples(steps, unit)
        if not self._can_resample:
            self._check_steadiness(history, expected or unit, source)
        is_gap = follows_gap(counts)
        if is_even:
            skipped = np.where(is_gap, 0, np.maximum(counts - 1, 0))
            total = f"{skipped[first_new:].sum():,.0f}"
            note("skip", skipped > 0, f"the first of {total} skipped samples. They were bridged.")
        else:
            treatment = "interpolated" if self._can_resample else "taken as sampled"
            note(
                "uneven",
                (np.abs(counts - 1) >= _JITTER) & (counts > 0),
                f"uneven time stamps. The signals were {treatment} every {unit:g}.",
            )
        note(
            "gap",
            is_gap,
            f"follows a gap of more than {LONGEST_BRIDGED} samples. Such gaps divide the log into "
            f"{is_gap.sum() + 1:,} records.",
        )
        if clock.is_guess:
            notes["guess"] = (
                f"{source}: the column {name} was taken for the time. If it is not, name another "
                f"with time=, or {_AS_THEY_ARE}"
            )
        if stamps.doubt:
            notes["doubt"] = f"{source}: the time in column {name} {stamps.doubt}."

        for kind, text in notes.items():
            self._note(kind, text)
        self._last_steps = history[-_REMEMBERED_STEPS:]
        rows = order[earlier:] - (0 if order[0] > order[-1] else earlier)
        counts = np.append(1, counts)[earlier:]
        shown = None if clock.counts_rows else step
        return order, Samples(rows, values[earlier:], counts, is_even, shown, clock)

    @staticmethod
    def _check_sample_time(steps: np.ndarray, step: float, expected: float, source: str) -> None:
        if len(steps) < _FEWEST_STEPS or abs(step / expected - 1) <= SAME_SAMPLE_TIME:
            return
        scatter = np.std(np.log(steps[~follows_gap(steps / step)])) / np.sqrt(len(steps))
        tolerance = SAME_SAMPLE_TIME + 5 * scatter + (_JITTER if len(steps) < _ENOUGH_STEPS else 0)
        if abs(np.log(step / expected)) > tolerance:
            raise _other_sample_time(f"{source} is", step, expected)

    @staticmethod
    def _check_steadiness(steps: np.ndarray, expected: float, source: str) -> None:
        for is_off in (steps > (1 + _JITTER) * expected, steps < (1 - _JITTER) * expected):
            total = np.append(0, np.cumsum(is_off))
            is_run = total[_ENOUGH_STEPS:] - total[:-_ENOUGH_STEPS] == _ENOUGH_STEPS
            if is_run.any():
                run = steps[np.argmax(is_run) :][:_ENOUGH_STEPS]
                raise _other_sample_time(f"{source} is in part", float(np.median(run)), expected)


def _other_sample_time(subject: str, step: float, expected: float) -> UsageError:
    return UsageError(
        f"{subject} sampled every {step:g}, where {expected:g} is expected. Resample it, or "
        "ignore its time stamps with time=False or --time none."
    )


def _joined(earlier: pd.DataFrame, table: pd.DataFrame, is_newest_first: bool) -> pd.DataFrame:
    if not len(earlier):
        return table
    window = pd.concat([table, earlier] if is_newest_first else [earlier, table])
    window.attrs = table.attrs
    return window


def repeated_rows(steps: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The steps between rows with the same stamp and the same values."""
    is_repeat = steps == 0
    at = np.flatnonzero(is_repeat)
    if len(at):
        is_repeat[at] = np.isclose(values[at], values[at + 1], 0, 0, equal_nan=True).all(axis=1)
    return is_repeat


def _clock_changes(steps: np.ndarray, moments: np.ndarray, expected: float | None) -> np.ndarray:
    """The seconds to add to each step, where daylight saving time ends or begins."""
    shifts = np.zeros(len(steps))
    forward = steps[steps > 0]
    step = expected or (np.median(forward) if len(forward) else np.inf)
    if step > HOUR:
        return shifts
    at = np.flatnonzero(np.abs(np.abs(steps - step) - HOUR) <= max(step / 2, 2))
    if len(at):
        # A repeated or a skipped hour could be just that, except on a night when clocks change.
        dates = pd.to_datetime(moments[at], unit="s")
        is_that_night = (dates.day_of_week == 6) & (moments[at] % DAY < 4.5 * HOUR)
        is_that_night &= dates.month.isin([3, 4, 9, 10, 11])
        at = at[(steps[at] < 0) | is_that_night]
        shifts[at] = np.where(steps[at] < step, HOUR, -HOUR)
    return shifts


def _is_coarse(steps: np.ndarray, outputs: np.ndarray) -> bool:
    """Whether the stamps lack digits, so that most of them stand for several samples."""
    is_shared = steps == 0
    shared_stamps = np.sum(is_shared & np.append(True, ~is_shared[:-1]))
    if 2 * shared_stamps < np.sum(~is_shared) + 1:
        return False
    return bool(repeated_rows(steps, outputs).sum() < 0.9 * is_shared.sum())


def _refuse_interleaved(table: pd.DataFrame, steps: np.ndarray, clock: Clock) -> None:
    """Rows that share stamps may also belong to several plants, which some column then names."""
    stamp = np.append(0, np.cumsum(steps > 0))[:_REMEMBERED_STEPS]
    if stamp[-1] < _FEWEST_STEPS:
        return
    for position, (name, column) in enumerate(table.iloc[:_REMEMBERED_STEPS].items()):
        codes, labels = pd.factorize(column)
        if position in clock.positions or not 1 < len(labels) <= np.bincount(stamp).max():
            continue
        if len(set(zip(stamp, codes, strict=True))) == len(stamp):
            raise UsageError(
                f"{columns.source_of(table)} has a row for each {name} at each time stamp. Keep "
                f"the rows of one {name}, or {_AS_THEY_ARE}"
            )


def _spread(steps: np.ndarray, expected: float | None) -> np.ndarray:
    """The steps between rows that divide their stamps evenly."""
    changes = np.flatnonzero(steps)
    if not len(changes):
        return np.full(len(steps), expected or 1.0)
    tick = np.quantile(steps[changes], 0.5, method="lower")
    is_late = steps > 1.5 * tick
    is_whole = ~is_late[changes[:-1]] & ~is_late[changes[1:]]
    sizes = np.diff(changes)[is_whole]
    step = tick / (sizes.mean() if len(sizes) else (len(steps) + 1) / (len(changes) + 1))
    if expected and (not len(sizes) or abs(tick / expected - sizes.mean()) < 1 / len(sizes) + 0.1):
        step = expected
    return step + np.where(is_late, np.round((steps - tick) / step) * step, 0)


def _sample_time_of(steps: np.ndarray) -> float | None:
    if not len(steps):
        return None
    median = float(np.median(steps))
    counts, is_even = _in_samples(steps, median)
    is_short = ~follows_gap(counts)
    return float(f"{steps[is_short].sum() / counts[is_short].sum() if is_even else median:.9g}")


def _in_samples(steps: np.ndarray, sample_time: float) -> tuple[np.ndarray, bool]:
    """The steps in sample times, and whether those are whole numbers but for jitter."""
    exact = steps / sample_time
    counts = np.round(exact)
    is_on_grid = (np.abs(exact - counts) < _JITTER) & (counts > 0)
    is_even = bool(np.all(is_on_grid | (steps == 0) | follows_gap(exact)))
    return (counts if is_even else exact), is_even

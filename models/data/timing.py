"""Putting a table's rows on an even grid of time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from jaxevo.errors import UsageError

LONGEST_BRIDGED = 10
_JITTER = 0.3


@dataclass(frozen=True)
class Record:
    """One unbroken experiment, evenly sampled.

    Attributes:
        u: The inputs, a sample in each row.
        y: The outputs, with NaN for a missing one.
        rows: The rows of the source that it covers.
        places: Where each of them lies, counted in samples of this record.
    """

    u: np.ndarray
    y: np.ndarray
    rows: np.ndarray
    places: np.ndarray

    def __len__(self) -> int:
        return len(self.u)

    def decimated(self, factor: int, filter_outputs: bool = True) -> Self:
        """Every `factor`-th sample, after a low-pass filter without phase shift.

        That filter looks ahead, so outputs that a prediction may see are better left unfiltered.
        """
        if factor == 1:
            return self
        from scipy.signal import resample_poly

        def smoothed(x: np.ndarray) -> np.ndarray:
            level = x.mean(axis=0)
            return level + resample_poly(x - level, 1, factor, padtype="edge")

        y = self.y[::factor]
        if filter_outputs:
            y = np.where(np.isnan(y), np.nan, smoothed(filled(self.y)))
        return replace(self, u=smoothed(self.u), y=y, places=self.places / factor)

    def at_rows(self, values: np.ndarray) -> np.ndarray:
        """`values`, one for each sample, at the times of the source's rows."""
        return _interpolated(self.places, np.arange(len(values)), values)


def filled(x: np.ndarray) -> np.ndarray:
    """`x` with straight lines through its missing values; 0 for a signal that has none."""
    x, samples = x.copy(), np.arange(len(x))
    for column in x.T:
        if (is_gap := np.isnan(column)).any():
            known = ~is_gap
            column[is_gap] = (
                np.interp(samples[is_gap], samples[known], column[known]) if known.any() else 0
            )
    return x


def evenly_sampled(
    u: np.ndarray,
    y: np.ndarray,
    stamps: np.ndarray | None,
    place: Callable[[int], str],
    note: Callable[[str], None],
) -> tuple[list[Record], float | None]:
    """The records in one table, and its sample time. `place` names a row for a message."""
    rows = np.arange(len(u))
    if stamps is None and not np.isnan(u).any():
        return [Record(u, y, rows, rows)], None
    if stamps is not None and len(rows) > 1:
        rows = _in_order(np.hstack([u, y]), stamps, place, note)
    is_kept = np.diff(stamps[rows], prepend=-np.inf) > 0 if stamps is not None else rows >= 0
    times = (np.arange(len(u)) if stamps is None else stamps)[rows].astype(float)
    steps = np.diff(times[is_kept])
    step = float(np.median(steps)) if len(steps) else 1.0
    counts = np.round(steps / step)
    is_short = counts <= LONGEST_BRIDGED + 1
    is_even = bool(np.all((np.abs(steps / step - counts) < _JITTER) & (counts > 0) | ~is_short))
    if is_even and len(steps):
        step = float(f"{steps[is_short].sum() / counts[is_short].sum():.9g}")
        places = np.concatenate([[0], np.cumsum(counts)])[np.cumsum(is_kept) - 1]
        if lacking := int(np.sum(counts[is_short] - 1)):
            first = rows[is_kept][1 + np.argmax(is_short & (counts > 1))]
            note(f"{place(first)}: the first of {lacking:,} skipped samples. They were bridged.")
    else:
        places = (times - times[0]) / step
        if len(steps):
            first = rows[is_kept][1 + np.argmax(np.abs(steps / step - 1) >= _JITTER)]
            note(
                f"{place(first)}: uneven time stamps. The signals were interpolated every {step:g}."
            )

    is_usable = ~_in_long_gap(np.isnan(u[rows]).any(axis=1))
    if not is_usable.any():
        raise UsageError(f"{place(0)} and the rest: no row has all the inputs.")
    rows, places, is_kept = rows[is_usable], places[is_usable], is_kept[is_usable]
    breaks = np.flatnonzero(np.diff(places) > LONGEST_BRIDGED + 1.5) + 1
    if len(breaks):
        note(
            f"{place(rows[breaks[0]])}: follows a gap of more than {LONGEST_BRIDGED} samples. "
            f"Such gaps divide the log into {len(breaks) + 1:,} records."
        )
    parts = zip(*(np.split(a, breaks) for a in (rows, places, is_kept)), strict=True)
    records = [_on_grid(u, y, own, at, kept, is_even) for own, at, kept in parts]
    return records, step if stamps is not None and len(steps) else None


def _in_order(
    values: np.ndarray, stamps: np.ndarray, place: Callable[[int], str], note: Callable[[str], None]
) -> np.ndarray:
    """The rows from first to last in time."""
    rows = np.arange(len(stamps))
    if np.all(np.diff(stamps) <= 0) and stamps[0] > stamps[-1]:
        rows = rows[::-1]
    steps, values = np.diff(stamps[rows]), values[rows]
    repeats = np.flatnonzero(steps == 0)
    is_wrong = steps < 0
    is_wrong[repeats] = ~np.isclose(values[repeats], values[repeats + 1], 0, 0, True).all(axis=1)
    if is_wrong.any():
        first = int(np.argmax(is_wrong))
        fault = "goes back" if steps[first] < 0 else "repeats, with other values"
        raise UsageError(
            f"{place(rows[first + 1])}: the time stamp {fault}. Give each experiment a file of its "
            "own, or take the rows as evenly spaced with time=False or --time none."
        )
    if len(repeats):
        note(
            f"{place(rows[repeats[0] + 1])}: the first of {len(repeats):,} repeated rows, left out."
        )
    return rows


def _in_long_gap(is_missing: np.ndarray) -> np.ndarray:
    run = np.cumsum(~is_missing)
    return is_missing & (np.bincount(run, is_missing)[run] > LONGEST_BRIDGED)


def _on_grid(
    u: np.ndarray,
    y: np.ndarray,
    rows: np.ndarray,
    places: np.ndarray,
    is_kept: np.ndarray,
    is_even: bool,
) -> Record:
    places = places - places[0]
    known, at, grid = rows[is_kept], places[is_kept], np.arange(round(places[-1]) + 1)
    if is_even:
        outputs = np.full((len(grid), y.shape[1]), np.nan)
        outputs[at.astype(int)] = y[known]
    else:
        outputs = _interpolated(grid, at, y[known])
    return Record(_interpolated(grid, at, filled(u[known])), outputs, rows, places)


def _interpolated(wanted: np.ndarray, known: np.ndarray, values: np.ndarray) -> np.ndarray:
    if np.array_equal(wanted, known) or not values.shape[1]:
        return values if len(values) == len(wanted) else np.zeros((len(wanted), 0))
    return np.stack([np.interp(wanted, known, column) for column in values.T], axis=1)

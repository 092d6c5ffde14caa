"""Putting a table's rows on an even grid of time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from jaxevo.errors import UsageError
from jaxevo.models.data.samples import Samples
from jaxevo.models.data.spacing import LONGEST_BRIDGED, follows_gap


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
    samples: Samples,
    u: np.ndarray,
    y: np.ndarray,
    place: Callable[[int], str],
    note: Callable[[str], None],
) -> list[Record]:
    """The records in `samples`, whose signals are `u` and `y`. `place` names a table's row."""
    rows = samples.rows
    is_lacking = np.isnan(u).any(axis=1)
    if not is_lacking.any() and np.all(samples.steps == 1):
        return [Record(u, y, rows, np.arange(len(rows)))]
    usable = np.flatnonzero(~_in_long_gap(is_lacking))
    if not len(usable):
        raise UsageError(f"{place(0)} and the rest: no row has all the inputs.")
    places = np.cumsum(samples.steps)[usable]
    breaks = np.flatnonzero(follows_gap(np.diff(places))) + 1
    if len(resumed := usable[1:][np.diff(usable) > 1]):
        note(
            f"{place(rows[resumed[0]])}: follows a gap of more than {LONGEST_BRIDGED} samples in "
            f"the inputs. All gaps divide the log into {len(breaks) + 1:,} records."
        )
    return [
        _on_grid(u[part], y[part], rows[part], at, samples.is_even)
        for part, at in zip(np.split(usable, breaks), np.split(places, breaks), strict=True)
    ]


def _in_long_gap(is_missing: np.ndarray) -> np.ndarray:
    run = np.cumsum(~is_missing)
    return is_missing & (np.bincount(run, is_missing)[run] > LONGEST_BRIDGED)


def _on_grid(
    u: np.ndarray, y: np.ndarray, rows: np.ndarray, places: np.ndarray, is_even: bool
) -> Record:
    places = places - places[0]
    known = np.append(np.diff(places) > 0, True)  # Of the rows at one time, the last holds.
    at = places[known]
    grid = np.arange(round(places[-1]) + 1)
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

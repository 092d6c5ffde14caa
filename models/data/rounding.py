"""Even samples whose stamps lack digits. A tick is the least time that such stamps can tell."""

from typing import NamedTuple

import numpy as np

from jaxevo.models.data.spacing import FEWEST_STEPS, SAME_SAMPLE_TIME, repeated_rows

_SAME_STEP = 1e-3
_OFF_TICK = 0.02
# This share of the steps must fit a pattern. The rest may be gaps.
_MOST = 0.9


def are_stamps_coarse(steps: np.ndarray, outputs: np.ndarray, expected: float | None) -> bool:
    """Whether rows that share a stamp are samples of their own, and not one moment twice."""
    is_shared = steps == 0
    shared_stamps = np.sum(is_shared & np.append(True, ~is_shared[:-1]))
    if repeated_rows(steps, outputs).sum() >= _MOST * is_shared.sum():
        return False
    if 2 * shared_stamps > np.sum(~is_shared):
        return True
    tick = steps[~is_shared].min()
    is_expected = expected is not None and expected < tick * (1 - _SAME_STEP)
    return bool(shared_stamps >= FEWEST_STEPS or is_expected) and _are_whole(steps / tick)


def _are_whole(ticks: np.ndarray) -> bool:
    return np.allclose(ticks, np.round(ticks), 0, _OFF_TICK)


def without_jitter(steps: np.ndarray, fewest: int = FEWEST_STEPS) -> np.ndarray | None:
    """The true steps, if samples fall now before and now after a tick, as in 1, 0, 2, 1.

    At least `fewest` steps must be a tick short, and a longer one must follow each before the next.
    """
    if not len(steps):
        return None
    usual = np.quantile(steps, 0.5, method="lower")
    is_short = steps < usual * (1 - _SAME_STEP)
    if is_short.sum() < fewest:
        return None
    tick = usual - steps.min()
    if not _are_whole(steps / tick):
        return None
    period = np.round(usual / tick)
    delay = np.cumsum(np.round(steps / tick) - period)
    if delay[np.argmax(delay != 0)] == 1:  # The first row was an early one.
        delay -= 1
    lasting = np.maximum.accumulate(np.maximum(delay, 0))
    if np.max(lasting - delay) > 1:
        return None
    return usual * (1 + np.diff(np.ceil(lasting / period), prepend=0))


def spread_evenly(steps: np.ndarray, expected: float | None) -> np.ndarray:
    """The steps between rows that divide their stamps evenly."""
    changes = np.flatnonzero(steps)
    if not len(changes):
        return np.full(len(steps), expected or 1.0)
    tick = np.quantile(steps[changes], 0.5, method="lower")
    is_late = steps > 1.5 * tick
    is_whole = ~is_late[changes[:-1]] & ~is_late[changes[1:]]
    sizes = np.diff(changes)[is_whole]
    if len(sizes):
        step = steps[changes[1:]][is_whole].sum() / sizes.sum()
    else:
        step = tick * (len(changes) + 1) / (len(steps) + 1)
    if expected and (not len(sizes) or abs(tick / expected - sizes.mean()) < 1 / len(sizes) + 0.1):
        step = expected
    return step + np.where(is_late, np.round((steps - tick) / step) * step, 0)


class Rounding(NamedTuple):
    """Even samples whose stamps lack a digit, so that steps come in two sizes.

    Attributes:
        step: The true sample time.
        steps: The steps as they were before the rounding.
        is_doubtful: Whether a log that skips every n-th sample would look just the same.
    """

    step: float
    steps: np.ndarray
    is_doubtful: bool


def rounding_of(steps: np.ndarray, expected: float | None) -> Rounding | None:
    """What steps such as 1, 1, 2, 1, 2 hide. Unlike a loss, rounding recurs at even distances."""
    if not len(steps) or (usual := np.quantile(steps, 0.5, method="lower")) <= 0:
        return None
    is_usual = np.isclose(steps, usual, _SAME_STEP, 0)
    others = steps[~is_usual]
    other = np.quantile(others, 0.5, method="lower") if len(others) else 2 * usual
    is_other = np.isclose(steps, other, _SAME_STEP, 0)
    short, long = sorted([usual, other])
    is_either = is_usual | is_other
    if long > 2 * short * (1 + _SAME_STEP) or is_either.mean() < _MOST:
        return None

    step = float(steps[is_either].mean())
    # The stamps at both ends are off by less than a tick in all.
    room = (long - short) / is_either.sum()
    is_doubtful = False
    if expected and short * (1 + _SAME_STEP) < expected < long * (1 - _SAME_STEP):
        if abs(step - expected) > room + SAME_SAMPLE_TIME * expected:
            return None
        step = step if room < _SAME_STEP * step else expected
    else:
        places = np.flatnonzero(is_other)
        is_unbroken = np.diff(np.cumsum(~is_either)[places]) == 0
        distances = np.diff(places)[is_unbroken]
        # Halves are rounded to even numbers, now up and now down.
        if len(distances) < FEWEST_STEPS or np.ptp(distances) > 2:
            return None
        could_skip = np.isclose(long, 2 * short, _SAME_STEP) and step <= 1.5 * short + room
        is_doubtful = could_skip and (not np.ptp(distances) or expected is not None)
    whole = np.where(is_either, 1, np.round(steps / step))
    return Rounding(step, step * np.where(whole > 0, whole, steps / step), is_doubtful)

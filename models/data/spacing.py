"""What the steps between a log's time stamps show: its sample time, its gaps and its faults."""

import numpy as np
import pandas as pd

from jaxevo.errors import UsageError
from jaxevo.models.data.stamps import DAY, HOUR

LONGEST_BRIDGED = 10
SAME_SAMPLE_TIME = 0.02
JITTER = 0.3
# How many steps show a sample time that is far off, and one that is slightly off.
FEWEST_STEPS, ENOUGH_STEPS = 5, 20


def follows_gap(steps: np.ndarray) -> np.ndarray:
    """Which steps are too long to bridge."""
    return steps > LONGEST_BRIDGED + 1.5


def repeated_rows(steps: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The steps between rows with the same stamp and the same values."""
    is_repeat = steps == 0
    at = np.flatnonzero(is_repeat)
    if len(at):
        is_repeat[at] = np.isclose(values[at], values[at + 1], 0, 0, equal_nan=True).all(axis=1)
    return is_repeat


def clock_changes(steps: np.ndarray, moments: np.ndarray, expected: float | None) -> np.ndarray:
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


def sample_time_of(steps: np.ndarray) -> float | None:
    if not len(steps):
        return None
    median = float(np.median(steps))
    counts, is_even = in_samples(steps, median)
    if not is_even and (is_single := np.abs(steps / median - 1) < 0.55).any():
        # Stamps that are both rounded and jittery are even only about their mean step.
        counts, is_even = in_samples(steps, steps[is_single].mean())
    if not is_even:
        # Where about half of the steps skip a sample, the median misses the others.
        counts, is_even = in_samples(steps, float(np.quantile(steps, 0.4, method="lower")))
    is_short = ~follows_gap(counts)
    return float(f"{steps[is_short].sum() / counts[is_short].sum() if is_even else median:.9g}")


def in_samples(steps: np.ndarray, sample_time: float) -> tuple[np.ndarray, bool]:
    """The steps in sample times, and whether those are whole numbers but for jitter."""
    exact = steps / sample_time
    counts = np.round(exact)
    is_on_grid = (np.abs(exact - counts) < JITTER) & (counts > 0)
    is_even = bool(np.all(is_on_grid | (steps == 0) | follows_gap(exact)))
    return (counts if is_even else exact), is_even


def check_sample_time(steps: np.ndarray, step: float, expected: float, source: str) -> None:
    """Refuses another sample time than the expected one, as far as these steps can tell."""
    if len(steps) < FEWEST_STEPS or abs(step / expected - 1) <= SAME_SAMPLE_TIME:
        return
    scatter = np.std(np.log(steps[~follows_gap(steps / step)])) / np.sqrt(len(steps))
    # Rounded stamps may put the ends off by a step.
    ends = JITTER if len(steps) < ENOUGH_STEPS else 1 / len(steps)
    tolerance = SAME_SAMPLE_TIME + 5 * scatter + ends
    if abs(np.log(step / expected)) > tolerance:
        raise _other_sample_time(f"{source} is", step, expected)


def check_steadiness(steps: np.ndarray, expected: float, source: str) -> None:
    """Refuses a stretch at another sample time."""
    for is_off in (steps > (1 + JITTER) * expected, steps < (1 - JITTER) * expected):
        total = np.append(0, np.cumsum(is_off))
        is_run = total[ENOUGH_STEPS:] - total[:-ENOUGH_STEPS] == ENOUGH_STEPS
        if is_run.any():
            run = steps[np.argmax(is_run) :][:ENOUGH_STEPS]
            raise _other_sample_time(f"{source} is in part", float(np.median(run)), expected)


def _other_sample_time(subject: str, step: float, expected: float) -> UsageError:
    return UsageError(
        f"{subject} sampled every {step:g}, where {expected:g} is expected. Resample it, or "
        "ignore its time stamps with time=False or --time none."
    )

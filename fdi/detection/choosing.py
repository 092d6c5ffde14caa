"""Choosing generators by the faults that they find. The best predictor may absorb a fault."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxevo.fdi.detection.generator import Calibration
from jaxevo.fdi.detection.logs import Log
from jaxevo.fdi.detection.statistic import threshold

KINDS = ("bias", "drift", "stuck")
_TRIALS_IN_A_FOLD, _LONGEST, _LARGEST_BANK, _WORTH_ADDING = 36, 160, 3, 0.005
_SOON, _RAMP = 8, 20


class Trial(NamedTuple):
    """The first rows of a fold, with one sensor's fault from the row `onset`."""

    fold: int
    kind: str
    values: np.ndarray
    onset: int


def synthetic_faults(
    log: Log, inputs: int, edges: list[int], random: np.random.Generator
) -> list[Trial]:
    """Sizes range from half a signal's noise to three times its deviation."""
    bends = np.ma.masked_invalid(np.diff(log.values, 2, axis=0))
    noise = np.sqrt((bends**2).mean(axis=0).filled(np.nan) / 6)
    spread, trials = np.nanstd(log.values, axis=0), []
    low, high = np.log(0.5 * np.fmax(np.fmin(noise, spread / 4), 1e-3 * spread)), np.log(3 * spread)
    for fold, start in enumerate(edges[:-1]):
        rows = log.rows(slice(start, min(edges[fold + 1], start + _LONGEST)))
        healthy = rows.values[rows.pieces()[0]]
        for i in range(_TRIALS_IN_A_FOLD):
            kind, column = KINDS[i % len(KINDS)], random.integers(inputs, len(spread))
            values, onset = healthy.copy(), len(healthy) // 4
            size = random.choice([-1, 1]) * np.exp(random.uniform(low[column], high[column]))
            faulty = values[onset:, column]
            faulty += size * np.arange(1, len(faulty) + 1) / _RAMP if kind == "drift" else size
            faulty[:] = healthy[onset, column] if kind == "stuck" else faulty
            trials.append(Trial(fold, kind, values, onset))
    return trials


def kinds_and_weights(trials: Sequence[Trial]) -> tuple[np.ndarray, np.ndarray]:
    """For each faulty row. Early ones weigh more, since a delay matters."""
    ages = [np.arange(len(trial.values) - trial.onset) for trial in trials]
    weights = 1 / (_SOON + np.concatenate(ages))
    return np.repeat(
        [trial.kind for trial in trials], list(map(len, ages))
    ), weights / weights.sum()


def scores_under(calibration: Calibration, trials: Sequence[Trial]) -> np.ndarray:
    """The scores of all faulty rows, by generators that have not seen them."""
    parts = []
    for trial in trials:
        state = calibration.passed.states[trial.fold], None, None, 0.0
        reading = calibration.without_folds[trial.fold].advance(state, trial.values)[1]
        parts.append(reading.score[trial.onset :])
    return np.concatenate(parts)


def detected(
    bank: Sequence[int], healthy: np.ndarray, faulty: np.ndarray, rate: float
) -> np.ndarray:
    """Which faulty rows a bank flags. The arrays hold each candidate's scores in a row."""
    return faulty[bank].max(axis=0) > threshold(healthy[bank].max(axis=0), rate)


def best_bank(
    healthy: np.ndarray, faulty: np.ndarray, weights: np.ndarray, rate: float
) -> list[int]:
    """The best generator, and then others for as long as they add enough."""
    bank, share = list[int](), -np.inf
    while len(bank) < _LARGEST_BANK:
        shares = [
            detected([*bank, i], healthy, faulty, rate) @ weights for i in range(len(healthy))
        ]
        if max(shares) < share + _WORTH_ADDING:
            break
        bank, share = [*bank, int(np.argmax(shares))], max(shares)
    return bank

"""Which generators a detector gets: all are calibrated, and the best few are kept."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxevo.fdi.detection import choosing
from jaxevo.fdi.detection.drift import drifting
from jaxevo.fdi.detection.generator import Calibration, Passed
from jaxevo.fdi.detection.logs import Log
from jaxevo.fdi.detection.sources import Source

_ROWS_FOR_A_WEIGHT, _MOST_WEIGHTS = 3, 600


def bank_for(
    log: Log, given: list[Source], evolved: list[Source], trained: int, rate: float, seed: int
) -> tuple[list[Calibration], list[dict[str, Any]]]:
    """The chosen generators, and a row on each. The first `trained` rows made the `evolved`."""
    held_out = trained if evolved else 0
    passes = [Passed.of(source, log, 0, held_out) for source in given]
    passes += [Passed.of(source, log, trained, held_out) for source in evolved]
    candidates = [one for passed in passes for one in _calibrations(passed, log)]
    bank, comparison = _chosen(candidates, log, given[0].inputs, rate, seed)
    if held_out and not any(one.passed.first for one in bank):
        # Nothing evolved was chosen, so all rows can set the threshold.
        bank = [one.on(Passed.of(one.passed.source, log, 0, 0)) for one in bank]
    return bank, comparison


def _calibrations(passed: Passed, log: Log) -> list[Calibration]:
    """One for each number of lags that the data can support."""
    rows = passed.log.values[passed.first :]
    is_drifting = drifting(rows, passed.source.passed_inputs, log.values[:, passed.source.inputs :])
    most = min(len(rows) / _ROWS_FOR_A_WEIGHT, _MOST_WEIGHTS) / rows.shape[1]
    most = min(most, len(rows) / passed.log.is_first[passed.first :].sum() / 4)
    return [
        Calibration.of(passed, lags, is_drifting)
        for lags in passed.source.lags_to_try
        if lags <= most
    ]


def _chosen(
    candidates: Sequence[Calibration], log: Log, inputs: int, rate: float, seed: int
) -> tuple[list[Calibration], list[dict[str, Any]]]:
    trials = choosing.synthetic_faults(
        log, inputs, candidates[0].passed.edges, np.random.default_rng(seed)
    )
    healthy = np.array([one.scores for one in candidates])
    faulty = np.array([choosing.scores_under(one, trials) for one in candidates])
    kinds, weights = choosing.kinds_and_weights(trials)
    bank, comparison = choosing.best_bank(healthy, faulty, weights, rate), []
    for i, one in enumerate(candidates):
        found = choosing.detected([i], healthy, faulty, rate)
        shares = {
            k: float(np.average(found, weights=weights * (kinds == k))) for k in choosing.KINDS
        }
        comparison.append({"generator": one.generator.describe(), **shares, "chosen": i in bank})
    return [candidates[i] for i in bank], comparison

"""Sources that are evolved from the healthy data."""

import itertools
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from jaxevo import models
from jaxevo.errors import UsageError
from jaxevo.fdi.detection.familiarity import Familiarity
from jaxevo.fdi.detection.logs import Layout, Log
from jaxevo.fdi.detection.sources import ALLOWANCES, Formulas, FreeRun, Source, with_last_row
from jaxevo.models.data.records import Records
from jaxevo.models.data.regression import regress
from jaxevo.models.data.timing import filled
from jaxevo.models.identification.refitting import refitted

_MOST_MODELLED, _MOST_FORMULAS, _ARGUMENTS, _CURVED, _MOST_ROWS = 8, 6, 8, 4, 4000
# The share of a straight fit's squared error that products must get below.
_PROMISING = 0.7


def free_run(
    log: Log, layout: Layout, effort: str, seed: int, progress: bool | None
) -> list[Source]:
    """A model from the inputs to the outputs, where there are few of both."""
    inputs = len(layout.inputs)
    if not 0 < inputs <= _MOST_MODELLED or len(layout.outputs) > _MOST_MODELLED:
        return []
    try:
        with _quietly():
            data = _records(log, layout)
            model = models.identify(data, effort=effort, seed=seed, progress=progress)
    except UsageError:  # these rows cannot support a model, but the linear generators remain
        return []
    if model.produced_by.get("interrupted"):
        raise KeyboardInterrupt
    known = Familiarity.of(_outputs(data))
    return [FreeRun(inputs, layout.outputs, model, known, most) for most in ALLOWANCES]


def with_all_rows(sources: list[Source], log: Log, layout: Layout) -> list[Source]:
    """A model that has been calibrated on held-out rows then learns from those too."""
    evolved = [one for one in sources if isinstance(one, FreeRun) and one.familiarity]
    if not evolved:
        return sources
    with _quietly():
        data = _records(log, layout)
    learnt: Any = {
        "model": refitted(evolved[0].model, data),
        "familiarity": Familiarity.of(_outputs(data)),
    }
    return [replace(one, **learnt) if getattr(one, "familiarity", None) else one for one in sources]


def _records(log: Log, layout: Layout) -> Records:
    tables = [pd.DataFrame(log.values[piece], columns=layout.names) for piece in log.pieces()]
    return models.read_records(tables, layout.inputs, layout.outputs, time=False)


def _outputs(data: Records) -> np.ndarray:
    return filled(np.concatenate([record.y for record in data.records]))


def _quietly() -> warnings.catch_warnings:
    return warnings.catch_warnings(action="ignore", category=models.DataWarning)


def formulas(
    log: Log, layout: Layout, is_drifting: np.ndarray, effort: str, seed: int
) -> list[Source]:
    """Equations for the outputs that depend on the other signals in a curved way."""
    both = np.concatenate([with_last_row(filled(log.values[piece]))[1:] for piece in log.pieces()])
    both, inputs = both[:: -(-len(both) // _MOST_ROWS)], len(layout.inputs)
    scaled = (both - both.mean(axis=0)) / (both.std(axis=0) + 1e-300)
    promising = []
    for column in (inputs + np.flatnonzero(~is_drifting[inputs:])).tolist():
        # A formula would be carried out of its range by a signal that drifts.
        usable = np.flatnonzero(~np.tile(is_drifting, 2) & (np.arange(both.shape[1]) != column))
        places = usable[_most_telling(scaled[:, usable], scaled[:, column])]
        promising.append(
            (_curved_share(scaled[:, places], scaled[:, column]), column, places.tolist())
        )
    found = []
    for share, column, places in sorted(promising)[:_MOST_FORMULAS]:
        if share < _PROMISING:
            regressor = models.SymbolicRegressor(
                "+ * / sqrt tanh", effort, random_state=seed % 2**32
            )
            found.append(
                (column, places, regressor.fit(both[:, places], both[:, column]).formula())
            )
    return [Formulas(inputs, layout.outputs, found)] if found else []


def _most_telling(x: np.ndarray, y: np.ndarray) -> list[int]:
    """Columns in the order in which they, or their squares, explain what is left of `y`."""
    chosen: list[int] = []
    squares, left = (x**2 - 1) / ((x**2).std(axis=0) + 1e-9), y
    for _ in range(min(_ARGUMENTS, x.shape[1])):
        known = np.hstack([x[:, chosen], squares[:, chosen]])
        new, left = (a - known @ regress(known, a) for a in (x, y[:, None]))
        # A factor of a product shows only in the size of what is left.
        sizes = np.hstack(
            [left, (left**2 - np.mean(left**2)) * left.std() / (np.std(left**2) + 1e-300)]
        )
        gains = (left.T @ new) ** 2 / (np.sum(new**2, axis=0) + 1e-9)
        gains += np.sum((sizes.T @ squares) ** 2, axis=0) / len(y)
        gains[0, chosen] = -1
        chosen.append(int(np.argmax(gains)))
    return chosen


def _curved_share(x: np.ndarray, y: np.ndarray) -> float:
    """On the last third of the rows, the squared error with products over that without."""
    powers = (itertools.combinations_with_replacement(x.T[:_CURVED], n) for n in (2, 3))
    straight = np.column_stack([x, np.ones(len(x))])
    curved = np.column_stack(
        [straight, *(np.prod(own, axis=0) for own in itertools.chain(*powers))]
    )
    cut = 2 * len(x) // 3
    errors = [
        np.mean((y[cut:] - a[cut:] @ regress(a[:cut], y[:cut], 1e-6)) ** 2)
        for a in (curved, straight)
    ]
    return float((errors[0] + 1e-8) / (errors[1] + 1e-8))

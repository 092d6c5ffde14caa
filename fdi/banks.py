"""The residuals of a model, an observer, or a bank of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from jaxevo.fdi.detection.sources import WARM_UP, source_for
from jaxevo.models.data.records import as_signals, positions_of


def residuals(
    source: Any, u: Any, y: Any, horizon: int | None = None, warmup: int = WARM_UP
) -> pd.DataFrame:
    """Measured less expected outputs, a row for each sample.

    Args:
        source: A model or an observer; or a bank, as a dict of them, which gives a group of
            columns for each.
        u: The inputs of one record.
        y: Its outputs.
        horizon: For a model, predicts so many steps ahead in place of the free run.
        warmup: How many outputs fix a model's first state.
    """
    if isinstance(source, Mapping):
        return pd.concat(
            {name: residuals(own, u, y, horizon, warmup) for name, own in source.items()}, axis=1
        )
    measured = as_signals(y, "y")
    if not hasattr(source, "simulate"):
        inputs = [""] * (0 if u is None else as_signals(u, "u").shape[1])
        names = source_for(source, inputs, list(map(str, measured.columns))).names
        return pd.DataFrame(source.run(u, measured).residuals, measured.index, names)
    measured = measured.iloc[:, positions_of(measured, list(source.outputs))].set_axis(
        source.outputs, axis=1
    )
    expected = (
        source.predict(u, measured, horizon, warmup)
        if horizon
        else source.simulate(u, measured[:warmup])
    )
    return measured - np.asarray(expected)

"""How well a model fits, and whether its errors hold anything that it missed."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.signal import correlate

from jaxevo.analysis.plots.canvas import drawing
from jaxevo.models.data.records import Records
from jaxevo.models.scores import responses

if TYPE_CHECKING:
    from jaxevo.models.model import Model

MOST_OUTPUTS, _MOST_POINTS, _LAGS = 8, 5000, 30
_Z_99 = 2.576


def plot_fit(model: "Model", data: Records, warmup: int, title: str = "") -> Figure:
    """A row for each of the first eight outputs: the free run, then correlations of the errors."""
    y, ours = _joined(responses(model, data, warmup))
    linear = _joined(responses(model.baseline, data, warmup))[1] if model.baseline else None
    # One row for each of the model's steps; others would be interpolated, and so correlated.
    every = slice(warmup, None, model.dynamics.conversion.decimation)
    ahead = responses(model, data, warmup, horizon=1)
    errors = np.concatenate([(measured - predicted)[every] for measured, predicted in ahead])
    u = np.concatenate([record.at_rows(record.u)[every] for record in data.records])
    step = data.sample_time or (model.sample_time or 0) / model.dynamics.conversion.decimation
    time, shown = np.arange(len(y)) * (step or 1), slice(_MOST_POINTS)

    rows = min(len(model.outputs), MOST_OUTPUTS)
    with drawing(12, 0.9 + 2.1 * rows) as figure:
        panels = figure.subplots(rows, 3, squeeze=False, sharex="col", width_ratios=[3.2, 1, 1])
        for i, (fit, own, cross) in enumerate(panels):
            fit.plot(time[shown], y[shown, i], color="0.65", lw=2, label="measured")
            if linear is not None:
                fit.plot(time[shown], linear[shown, i], "C1", lw=0.8, label="linear model")
            fit.plot(time[shown], ours[shown, i], "C0", lw=1, label="model")
            fit.set_ylabel(model.outputs[i])
            _correlations(own, errors[:, i], errors[:, [i]], [""], first=1)
            _correlations(cross, errors[:, i], u, list(model.inputs), first=0)
        part = f", first {_MOST_POINTS:,} samples" * (len(y) > _MOST_POINTS)
        titles = (
            f"Free run{part}",
            "One-step errors:\nautocorrelation",
            "Their correlation\nwith past inputs",
        )
        for top, bottom, text in zip(panels[0], panels[-1], titles, strict=True):
            top.set_title(text, fontsize="medium")
            bottom.set_xlabel("lag")
        panels[-1, 0].set_xlabel("time" if step else "sample")
        panels[0, 0].legend(ncols=3, fontsize="small", framealpha=0.7)
        if 1 < len(model.inputs) <= 6:
            panels[0, 2].legend(fontsize="x-small", ncols=2, framealpha=0.7)
        figure.suptitle(
            f"{title}{'. ' * bool(title)}Shaded: 99% band for independent errors.",
            fontsize="medium",
        )
    return figure


def _joined(pairs: list[tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
    """With a gap in the line between records."""
    gap = np.full((1, pairs[0][0].shape[1]), np.nan)
    return [np.vstack([part for pair in pairs for part in (pair[i], gap)]) for i in (0, 1)]


def _correlations(
    panel: Axes, errors: np.ndarray, signals: np.ndarray, names: list[str], first: int
) -> None:
    count = max(int(np.isfinite(errors).sum()), 1)
    panel.axhspan(-_Z_99 / np.sqrt(count), _Z_99 / np.sqrt(count), color="0.88")
    for name, signal in zip(names, signals.T, strict=True):
        if count > 1:
            values = correlate(_standard(errors), _standard(signal))[len(errors) - 1 :][: _LAGS + 1]
            panel.plot(
                np.arange(first, len(values)),
                values[first:] / count,
                ".-",
                ms=3,
                lw=0.7,
                label=name,
            )


def _standard(signal: np.ndarray) -> np.ndarray:
    return np.nan_to_num((signal - np.nanmean(signal)) / (np.nanstd(signal) or 1))

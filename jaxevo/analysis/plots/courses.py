"""How runs go over time."""

import warnings

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from jaxevo.analysis.plots.canvas import (
    MOST_LINES,
    add_legend,
    captions,
    drawing,
    spans_decades,
    use_log_scale,
    use_percent,
)
from jaxevo.analysis.summary import axes_of, cell_index, flat_columns, has_budget, until_success
from jaxevo.analysis.survival import TimeCounts
from jaxevo.errors import UsageError, look_up
from jaxevo.sweeps.variables import trace_name

_UNITS = dict.fromkeys(("evaluations", "epochs"))
_MOST_POINTS = 1000


def convergence(results: xr.Dataset, trace: str | None = None, unit: str | None = None) -> Figure:
    """The median of a trace over the runs of each cell, in a band from 10% to 90% of them.

    A run that has ended keeps its final `best_so_far`, and drops out of any other trace.

    Args:
        results: What `sweep` or `load` returned, with traces.
        trace: By default `best_so_far`, or else the first that was recorded.
        unit: "epochs" or "evaluations"; by default the latter if the sweep has a budget. Where the
            cost of an epoch changes within a run, they are exact only with the trace `evaluations`.
    """
    axes = axes_of(results)
    plain = (name for name, v in results.items() if v.dims[len(axes) :] == ("run", "epoch"))
    recorded = {str(name).removeprefix(trace_name("")): results[name] for name in plain}
    if not recorded:
        raise UsageError("These results have no trace to plot. Sweep with trace='best_so_far'.")
    trace = trace or ("best_so_far" if "best_so_far" in recorded else next(iter(recorded)))
    unit = unit or ("evaluations" if has_budget(results) else "epochs")
    look_up("unit", unit, _UNITS)
    values = look_up("recorded trace", trace, recorded)
    values = values.sel(epoch=slice(int(results.epochs_run.max())))
    finals = (
        results.best_value
        if trace == "best_so_far"
        else xr.full_like(results.success, np.nan, float)
    )
    labels = _labels(results)
    if unit == "epochs":
        times, ends, axis_title = values.epoch, results.epochs_run, "epoch"
    else:
        times, axis_title = _evaluations_at(results, values.epoch)
        ends = results.evaluations

    def by_cell(variable: xr.DataArray) -> np.ndarray:
        ordered = variable.transpose(*axes, "run", ...).values
        return ordered.reshape(len(labels), *ordered.shape[len(axes) :])

    times = times.where(values.epoch <= results.epochs_run, np.inf)
    cells = zip(*map(by_cell, (times, values, ends, finals)), strict=True)
    curves = [_band(float(ends.max()), *cell) for cell in cells]
    with drawing(6, 3.8) as figure:
        panel = figure.subplots()
        for label, (time, low, middle, high) in zip(labels, curves, strict=True):
            (line,) = panel.plot(time, middle, label=label)
            panel.fill_between(time, low, high, color=line.get_color(), alpha=0.15, lw=0)
        if spans_decades(np.concatenate([middle for _, _, middle, _ in curves])):
            use_log_scale(panel, "y")
        panel.set(
            xlabel=axis_title,
            ylabel=trace.replace("_", " "),
            title="Median, and 10% to 90% of runs",
        )
        panel.grid()
        add_legend(figure)
    return figure


def _evaluations_at(results: xr.Dataset, epochs: xr.DataArray) -> tuple[xr.DataArray, str]:
    """What each run had spent by the end of these epochs, and a title for that."""
    if (name := trace_name("evaluations")) in results:
        return results[name].sel(epoch=epochs), "evaluations"
    cost = results.evaluations / (results.epochs_run + 1).clip(min=1)
    is_constant = bool((cost % 1 == 0).all())
    return cost * (epochs + 1), "evaluations" if is_constant else "evaluations, estimated"


def _band(
    last: float, times: np.ndarray, values: np.ndarray, ends: np.ndarray, finals: np.ndarray
) -> np.ndarray:
    """Rows of times, and of the 10%, 50% and 90% quantiles over one cell's runs at those times.

    A run has its latest sample until its end, and its final value from then until `last`.
    """
    sampled = np.unique(times[np.isfinite(times)])
    thinned = sampled[:: 1 + len(sampled) // _MOST_POINTS]
    grid = np.unique(np.r_[thinned, max(ends.max(), 0), last])
    rows = np.full((len(times), len(grid)), np.nan)
    for run, row in enumerate(rows):
        latest = np.searchsorted(times[run], grid, side="right") - 1
        row[latest >= 0] = values[run, latest[latest >= 0]]
        # The last sample may be earlier than the end.
        is_over = grid > ends[run] if np.isnan(finals[run]) else grid >= ends[run]
        row[is_over] = finals[run]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "All-NaN slice")
        return np.vstack([grid, np.nanquantile(rows, [0.1, 0.5, 0.9], axis=0)])


def run_times(results: xr.Dataset, unit: str = "evaluations") -> Figure:
    """The share of runs that have succeeded within so many "evaluations" or "epochs"."""
    look_up("unit", unit, _UNITS)
    labels, columns, counts = _labels(results), flat_columns(results), TimeCounts()
    counts.add(columns["cell"], until_success(columns, unit), columns["success"])
    curves = counts.curves()
    with drawing(6, 3.8) as figure:
        panel = figure.subplots()
        for cell, curve in curves.groupby("cell"):
            time = np.r_[curve.time.iloc[0], curve.time]
            low, middle, high = (np.r_[0, 1 - curve[name]] for name in ("high", "searching", "low"))
            (line,) = panel.step(time, middle, where="post", label=labels[cell])
            panel.fill_between(
                time, low, high, step="post", color=line.get_color(), alpha=0.15, lw=0
            )
        if spans_decades(curves.time[curves.time > 0]):
            use_log_scale(panel, "x")
        use_percent(panel)
        panel.set(xlabel=unit, title="Runs that have succeeded, with 95% bands")
        panel.grid()
        add_legend(figure)
    return figure


def _labels(results: xr.Dataset) -> list[str]:
    cells = cell_index(results, axes_of(results))
    if len(cells) > MOST_LINES:
        raise UsageError(
            f"That makes {len(cells)} lines, and {MOST_LINES} is the most. Select some cells."
        )
    return captions(cells)

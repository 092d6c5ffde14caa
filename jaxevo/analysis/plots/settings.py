"""Success, time and best value against the settings."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colors, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxevo.analysis.plots.canvas import (
    MOST_LINES,
    add_legend,
    caption,
    drawing,
    spans_decades,
    use_log_scale,
    use_percent,
)
from jaxevo.analysis.summary import summarize
from jaxevo.errors import UsageError, unknown_name

_TITLES = {
    "success_rate": "Success rate",
    "mean_epochs": "Mean epochs, failures at the limit",
    "mean_evaluations": "Mean evaluations, failures at the limit",
}
_MARKERS = "os^Dv<>P"
_MOST_NUMBERED_CELLS = 60


def plot(results: xr.Dataset | pd.DataFrame, x: str | None = None) -> Figure:
    """Success rate and mean time against `x`, with 95% intervals and a line for each other cell.

    Without a criterion of success it shows the mean best value, and the first measures.

    Args:
        results: What `sweep`, `load` or `summarize` returned.
        x: An axis of the sweep; by default the numeric one with the most values.
    """
    frame, varying = _frame(results, x)
    x = x or next(iter(varying), None)
    others = [name for name in frame if name in varying and name != x]
    columns = _shown(frame)
    with drawing(4.4 * len(columns), 3.6) as figure:
        for panel, column in zip(
            figure.subplots(1, len(columns), squeeze=False)[0], columns, strict=True
        ):
            _draw(panel, frame, x, others, column)
            panel.set(title=_title(column), xlabel=x or "")
        add_legend(figure)
    return figure


def heat_map(
    results: xr.Dataset | pd.DataFrame,
    x: str | None = None,
    y: str | None = None,
    value: str | None = None,
) -> Figure:
    """A column of the summary over two axes, with a panel for each combination of the others.

    Args:
        results: What `sweep`, `load` or `summarize` returned.
        x: An axis of the sweep; by default the numeric one with the most values.
        y: Another.
        value: A column of the summary; by default the mean time, or else the mean best value.
    """
    frame, varying = _frame(results, x, y)
    free = [name for name in varying if name not in (x, y)]
    if len(free) < (x is None) + (y is None):
        raise UsageError("A heat map needs two settings that vary.")
    x, y = x or free.pop(0), y or free.pop(0)
    value = value or _time_column(frame) or _shown(frame)[0]
    if value not in frame:
        raise unknown_name("column", value, map(str, frame.columns))
    parts: Any = list(frame.groupby(free, sort=False)) if free else [((), frame)]
    if len(parts) > MOST_LINES:
        raise UsageError(
            f"That makes {len(parts)} panels, and {MOST_LINES} is the most. Select some of {free}."
        )
    finite = frame[value].where(np.isfinite(frame[value]))
    norm = (colors.LogNorm if spans_decades(finite) else colors.Normalize)(
        finite.min(), finite.max()
    )
    across = min(len(parts), 3)
    down = -(-len(parts) // across)
    with drawing(3.8 * across + 1, 2.9 * down) as figure:
        for number, (key, part) in enumerate(parts, 1):
            panel = figure.add_subplot(down, across, number)
            grid = part.pivot(index=y, columns=x, values=value)
            image = panel.imshow(grid, norm=norm, aspect="auto", origin="lower")
            for axis, marks in ((panel.xaxis, grid.columns), (panel.yaxis, grid.index)):
                step = -(-len(marks) // 10)
                axis.set_ticks(range(0, len(marks), step), list(map(str, marks[::step])))
            for (row, column), number in (
                np.ndenumerate(grid) if grid.size <= _MOST_NUMBERED_CELLS else ()
            ):
                if np.isfinite(number):
                    shade = "black" if norm(number) > 0.55 else "white"
                    panel.text(
                        column,
                        row,
                        f"{number:.0f}" if 100 <= number < 1e6 else f"{number:.3g}",
                        ha="center",
                        va="center",
                        color=shade,
                        size="small",
                    )
            panel.set(xlabel=x, ylabel=y)
            panel.set_title(caption(free, key), size="medium")
        bar = figure.colorbar(
            image, ax=figure.axes, label=_title(value).replace(", ", ",\n"), format="%g"
        )
        if isinstance(norm, colors.LogNorm) and finite.max() < 1e4 * finite.min():
            bar.set_ticks(ticker.LogLocator(subs=(1, 2, 5)))
        bar.ax.yaxis.set_minor_formatter(ticker.NullFormatter())
    return figure


def _frame(
    results: xr.Dataset | pd.DataFrame, *chosen: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """The summary with labels as columns, and the axes that vary, the best for plotting first."""
    table = results if isinstance(results, pd.DataFrame) else summarize(results)
    axes = [str(name) for name in table.index.names if name is not None]
    for name in set(chosen) - {None, *axes}:
        raise unknown_name("axis", name, axes)
    frame = table.reset_index()
    varying = [name for name in axes if frame[name].nunique() > 1]
    return frame, sorted(
        varying, key=lambda name: (not _is_numeric(frame[name]), -frame[name].nunique())
    )


def _shown(frame: pd.DataFrame) -> list[str]:
    columns = [column for column in ("success_rate", _time_column(frame)) if column in frame]
    return columns or list(frame.filter(regex="^mean_"))[:4]


def _time_column(frame: pd.DataFrame) -> str:
    """Only a sweep with a budget has the mean evaluations. Empty if there is no criterion."""
    return next((name for name in ("mean_evaluations", "mean_epochs") if name in frame), "")


def _title(column: str) -> str:
    return _TITLES.get(column, column.replace("_", " ").capitalize())


def _draw(panel: Axes, frame: pd.DataFrame, x: str | None, others: list[str], column: str) -> None:
    stem = column.removeprefix("mean_").removesuffix("_rate")
    is_numeric = x is not None and _is_numeric(frame[x])
    codes, names = pd.factorize(frame[x] if x else pd.Series("all runs", frame.index))
    frame = frame.assign(_place=frame[x] if is_numeric else codes)
    lines: Any = list(frame.groupby(others, sort=False)) if others else [((), frame)]
    for number, (key, line) in enumerate(lines):
        place, middle, low, high = (
            line.sort_values("_place")[["_place", column, f"{stem}_low", f"{stem}_high"]]
            .to_numpy(float)
            .T
        )
        shift = 0 if is_numeric else 0.5 * ((number + 0.5) / len(lines) - 0.5)
        style: dict[str, Any] = {} if is_numeric else {"linestyle": "none"}
        marker = _MARKERS[number % len(_MARKERS)]
        panel.errorbar(
            place + shift,
            middle,
            np.abs([middle - low, high - middle]),
            marker=marker,
            markersize=4,
            capsize=2,
            label=caption(others, key),
            **style,
        )
    if is_numeric and spans_decades(frame["_place"]):
        use_log_scale(panel, "x")
    if not is_numeric:
        slant: dict[str, Any] = {"rotation": 20, "ha": "right"} if len(names) > 2 else {}
        panel.set_xticks(range(len(names)), list(map(str, names)), **slant)
        panel.set_xlim(-0.5, len(names) - 0.5)
    elif len(names) <= 10:
        panel.set_xticks(list(names), [f"{name:g}" for name in names])
        panel.xaxis.set_minor_locator(ticker.NullLocator())
    elif names.dtype.kind in "iu" and panel.get_xscale() == "linear":
        panel.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    if column == "success_rate":
        use_percent(panel)
    elif spans_decades(frame[column]):
        use_log_scale(panel, "y")
    panel.grid()


def _is_numeric(column: pd.Series) -> bool:
    return bool(column.dtype.kind in "iuf")

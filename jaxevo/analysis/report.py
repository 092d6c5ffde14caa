"""One self-contained HTML page about a sweep."""

import json
import math
import warnings
from collections.abc import Iterator
from typing import Any

import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from jaxevo.analysis import plots
from jaxevo.analysis.comparison import MOST_TESTS, compare, default_quantity
from jaxevo.analysis.pages import PAGE_FORMATS, as_png, page
from jaxevo.analysis.summary import axes_of, summarize
from jaxevo.analysis.tables import readable, with_labels
from jaxevo.errors import UsageError
from jaxevo.files import FilePath, Output
from jaxevo.sweeps.replay import replay
from jaxevo.sweeps.variables import NOT_RUN, is_trace

_MOST_ROWS, _MOST_CURVES, _MOST_BANDS, _MOST_FRAMES = 1000, 12, 6, 1000


def report(
    results: xr.Dataset, path: FilePath, title: str = "Sweep", overwrite: bool = False
) -> None:
    """Writes the settings, the summary, pairwise tests and plots of a sweep as one page.

    Args:
        results: What `sweep` or `load` returned, or a selection of it.
        path: An .html file.
        title: The page's heading.
        overwrite: Whether to replace a file that is not an unedited output of this function.
    """
    output = Output(path, overwrite, PAGE_FORMATS, kind="report")
    output.check()
    output.write(report_page(results, title))


def report_page(results: xr.Dataset, title: str) -> bytes:
    summary, axis = summarize(results), compared_axis(results)
    tests = None if axis is None else with_labels(compare(results, axis)).map(_short)
    settings = json.loads(results.attrs.get("settings", "{}"))
    text = page(
        "report.html",
        title=title,
        settings={name: v["object"] if isinstance(v, dict) else v for name, v in settings.items()},
        axes={name: results[name].values.tolist() for name in axes_of(results)},
        about=results.attrs,
        quantity=default_quantity(results),
        has_criterion=results.has_criterion.values,
        runs=results.epochs_run.size,
        unfinished=int((results.epochs_run == NOT_RUN).sum()),
        summary=readable(summary.head(_MOST_ROWS)),
        cells=len(summary),
        axis=axis,
        tests=tests,
        most_rows=_MOST_ROWS,
        figures=[(heading, as_png(figure)) for heading, figure in _figures(results, summary)],
    )
    return text.encode()


def compared_axis(results: xr.Dataset) -> str | None:
    """The axis whose values a report compares: the algorithm, or else a short one, names first."""
    sizes = {name: results.sizes[name] for name in axes_of(results)}
    cells = math.prod(sizes.values())
    fitting = [
        n
        for n, size in sizes.items()
        if n not in ("problem", "seed") and 0 < cells * (size - 1) / 2 <= MOST_TESTS / 10
    ]
    if "objective" in results.dims and "hypervolume" not in results:
        return None
    return min(
        fitting,
        key=lambda n: (n != "algorithm", n == "dim", results[n].dtype.kind in "iuf", sizes[n]),
        default=None,
    )


def _figures(results: xr.Dataset, summary: pd.DataFrame) -> Iterator[tuple[str, Figure]]:
    few, note = _few(results, _MOST_CURVES, keep=None)
    varying = [name for name in axes_of(results) if results.sizes[name] > 1]
    longest = max(varying, key=lambda name: results.sizes[name], default=None)
    lines, lines_note = _few(results, _MOST_CURVES, keep=longest)
    yield f"Overview{lines_note}", plots.plot(lines)
    if len(varying) > 1:
        try:
            yield "Heat map", plots.heat_map(summary)
        except UsageError:
            yield f"Heat map{lines_note}", plots.heat_map(lines)
    if "success_rate" in summary:
        yield f"Run times{note}", plots.run_times(few)
    if any(is_trace(str(name)) and v.dims[-2:] == ("run", "epoch") for name, v in results.items()):
        fewer, note = _few(results, _MOST_BANDS, keep=None)
        yield f"Convergence{note}", plots.convergence(fewer)
    first = results.isel(dict.fromkeys([*axes_of(results), "run"], 0))
    if first.best_x.shape and first.best_x.ndim == 1 and first.best_x.count() == 2:
        try:
            # On another machine the replay may be another run of the same cell, which serves too.
            with warnings.catch_warnings(action="ignore"):
                again = replay(
                    first, trace="population", stride=1 + int(first.epochs_run) // _MOST_FRAMES
                )
            yield "One run of the first cell", plots.path(again)
        except UsageError:
            return


def _few(results: xr.Dataset, most: int, keep: str | None) -> tuple[xr.Dataset, str]:
    """At most `most` cells, apart from the axis `keep`, by thinning the longest axes; and which."""
    sizes = {name: results.sizes[name] for name in axes_of(results) if name != keep}
    while math.prod(sizes.values()) > most:
        sizes[
            max(sizes, key=lambda name: (name != "algorithm" and sizes[name] > 1, sizes[name]))
        ] -= 1
    picks = {
        name: [round(i * (results.sizes[name] - 1) / (size - 1)) for i in range(size)]
        if size > 1
        else [results.sizes[name] // 2]
        for name, size in sizes.items()
        if size < results.sizes[name]
    }
    few = results.isel(picks)
    chosen = "; ".join(f"{name} = {', '.join(map(str, few[name].values))}" for name in picks)
    return few, f" (for {chosen})" if picks else ""


def _short(value: Any) -> Any:
    return f"{value:.3g}" if isinstance(value, float) else value

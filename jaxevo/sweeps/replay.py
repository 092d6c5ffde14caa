"""Running one run of a sweep again, with a full trace."""

import json
import warnings
from typing import Any

import numpy as np
import xarray as xr

from jaxevo.checks import whole_number
from jaxevo.engine.traces import TRACES
from jaxevo.errors import UsageError, unknown_name
from jaxevo.sweeps.dataset import Collector
from jaxevo.sweeps.grid import CASE, Grid, is_plain
from jaxevo.sweeps.manifest import revision_in
from jaxevo.sweeps.plan import Plan
from jaxevo.sweeps.running import compute
from jaxevo.sweeps.variables import NOT_RUN, Rows


def replay(
    results: xr.Dataset,
    run: int | None = None,
    *,
    trace: Any = tuple(TRACES),
    stride: int = 1,
    **choice: Any,
) -> xr.Dataset:
    """One run of a sweep again, with its traces up to its last epoch.

    Args:
        results: What `sweep` or `load` returned, or a selection from it.
        run: The run's index, unless `results` is already narrowed to one.
        trace: What to record; by default everything, the whole population included.
        stride: The epochs between trace samples.
        **choice: A label for each axis that `results` still has. Functions and other objects are
            not stored, so give them again here.

    >>> from jaxevo import sweep
    >>> results = sweep("esss", "saddle", sigma=[0.1, 0.2], runs=50, epochs=500)
    >>> again = replay(results, run=7, sigma=0.1)
    >>> bool(again.best_value == results.best_value.sel(run=7, sigma=0.1))
    True
    """
    objects = {name: value for name, value in choice.items() if not is_plain(value)}
    labels = {name: value for name, value in choice.items() if name not in objects}
    original = _narrowed(results, labels if run is None else labels | {"run": run})
    index = whole_number("run", _label(original, "run"), 0)
    settings = settings_of(original, objects)
    plan = Plan.of(grid_of(settings), 1, trace, stride, index, revision_in(results.attrs))
    collector = Collector(plan.manifest)
    compute(
        plan,
        lambda rows: collector.add(
            Rows(rows.kind, rows.columns | {"run": rows.columns["run"] - index})
        ),
    )

    again = collector.dataset().isel({CASE: 0, "run": 0}, drop=True)
    again = again.sel(epoch=slice(int(again.epochs_run))) if plan.traces else again
    again.attrs |= {"settings": json.dumps(plan.manifest.values[CASE][0]), "axes": "{}"}
    _warn_if_different(original, again)
    return again.assign_coords({name: c for name, c in original.coords.items() if not c.ndim})


def grid_of(settings: dict[str, Any]) -> Grid:
    """One cell. As a case, since a vector would otherwise be read as a list of values."""
    return Grid.of({}, [settings])


def _narrowed(results: xr.Dataset, labels: dict[str, Any]) -> xr.Dataset:
    for name, mark in labels.items():
        if name not in results.indexes:
            raise unknown_name("axis", name, map(str, results.indexes))
        if mark not in results.indexes[name]:
            raise UsageError(f"The results have no {name}={mark!r}.")
    return results.sel(labels)


def _label(original: xr.Dataset, name: str) -> Any:
    if name not in original.coords or original[name].size != 1:
        raise UsageError(f"Say which {name} to replay: replay(results, {name}=...).")
    return original[name].item()


def settings_of(original: xr.Dataset, objects: dict[str, Any]) -> dict[str, Any]:
    """The settings of the one cell in `original`, with `objects` for those that are not stored."""
    settings = json.loads(original.attrs["settings"])
    for name, pairs in json.loads(original.attrs["axes"]).items():
        if name not in objects:
            mark = _label(original, name)
            settings[name] = mark if pairs is None else pairs[1][pairs[0].index(mark)]
    settings |= settings.pop(CASE, {}) | objects
    for name, value in settings.items():
        if isinstance(value, dict) and name not in objects:
            raise UsageError(
                f"{name} was {value['object']}, which is not stored. Give it again: {name}=..."
            )
    return settings


def _warn_if_different(original: xr.Dataset, again: xr.Dataset) -> None:
    if "best_value" not in original or original.best_value.ndim > again.best_value.ndim:
        return
    was_run = original.get("epochs_run", 0) != NOT_RUN
    if was_run and not np.array_equal(original.best_value, again.best_value, equal_nan=True):
        warnings.warn(
            f"The replay found {again.best_value.values} and the sweep {original.best_value.values}"
            ". They agree only with the same objects, precision, device model and JAX version.",
            stacklevel=3,
        )

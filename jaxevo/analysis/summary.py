"""The summary table: a row for each cell."""

import json
import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jaxevo.analysis.intervals import Z, student, wilson
from jaxevo.analysis.survival import TimeCounts
from jaxevo.engine.measures import MEASURES
from jaxevo.errors import UsageError
from jaxevo.sweeps.dataset import CELL_TRAITS, attributes_of, coordinates_of, warn_of_unfinished
from jaxevo.sweeps.grid import CASE
from jaxevo.sweeps.manifest import Manifest
from jaxevo.sweeps.store import read_manifest, read_rows
from jaxevo.sweeps.variables import NOT_RUN, RUNS, Rows

_MEANS = ("hypervolume", *MEASURES)
_NEEDED = (
    "success",
    "success_epoch",
    "success_evaluations",
    "epochs_run",
    "evaluations",
    "invalid",
    "best_value",
)


class _Moments:
    """Count, mean and squared deviations for each cell, merged batch by batch."""

    def __init__(self, cells: int) -> None:
        self.count, self.mean, self.squares = np.zeros((3, cells))

    def add(self, cell: np.ndarray, values: np.ndarray) -> None:
        is_known = np.isfinite(values)
        cell, values, size = cell[is_known], values[is_known].astype(float), len(self.count)
        count = np.bincount(cell, minlength=size)
        mean = np.bincount(cell, values, size) / np.maximum(count, 1)
        share, gap = count / np.maximum(self.count + count, 1), mean - self.mean
        self.squares += (
            np.bincount(cell, (values - mean[cell]) ** 2, size) + gap**2 * self.count * share
        )
        self.mean += gap * share
        self.count += count

    def columns(self, name: str) -> dict[str, np.ndarray]:
        mean = np.where(self.count > 0, self.mean, np.nan)
        low, high = student(mean, self.squares, self.count)
        return {f"mean_{name}": mean, f"{name}_low": low, f"{name}_high": high}


class Tally:
    """What the summary needs, gathered without keeping any run."""

    def __init__(self, labels: xr.Dataset, axes: list[str]) -> None:
        cells = self._cells = cell_index(labels, axes)
        self._has_criterion = labels.has_criterion.transpose(*axes).values.ravel() == 1
        self._has_budget = has_budget(labels)
        self._blind, self._infeasible = np.zeros((2, len(cells)), int)
        self._moments: defaultdict[str, _Moments] = defaultdict(lambda: _Moments(len(cells)))
        self._averaged: dict[str, None] = {}
        self._times = TimeCounts()

    @classmethod
    def for_sweep(cls, manifest: Manifest) -> "Tally":
        labels = xr.Dataset(
            coords=coordinates_of(replace(manifest, runs=1)), attrs=attributes_of(manifest)
        )
        return cls(labels, list(manifest.axes))

    def add_rows(self, rows: Rows) -> None:
        if rows.kind == RUNS:
            self.add(rows.columns)

    def add(self, columns: Mapping[str, np.ndarray]) -> None:
        """Takes finished runs; `cell` is each one's position among the cells."""
        cell, success, best = columns["cell"], columns["success"], columns["best_value"]
        np.add.at(self._blind, cell[columns["invalid"] == columns["evaluations"]], 1)
        if "violation" in columns:
            np.add.at(self._infeasible, cell[np.atleast_2d(columns["violation"].T)[0] > 0], 1)
        epochs, cost = (until_success(columns, unit) for unit in ("epochs", "evaluations"))
        if self._has_criterion.any():
            self._times.add(cell, epochs, success)
        averaged = (
            {"best": best} if best.ndim == 1 else {f"best{i}": b for i, b in enumerate(best.T)}
        )
        averaged |= {name: columns[name] for name in _MEANS if name in columns}
        self._averaged |= dict.fromkeys(averaged)
        for name, values in (averaged | {"epochs": epochs, "cost": cost}).items():
            self._moments[name].add(cell, values)
        self._moments["cost of success"].add(cell[success], cost[success])

    def table(self) -> pd.DataFrame:
        columns: dict[str, Any] = {"runs": self._moments["epochs"].count.astype(int)}
        with np.errstate(divide="ignore", invalid="ignore"):
            if self._has_criterion.any():
                for name, column in self._success_and_time().items():
                    columns[name] = np.where(self._has_criterion, column, np.nan)
            for name in self._averaged:
                columns |= self._moments[name].columns(name)
        rare = {"infeasible": self._infeasible, "never_finite": self._blind}
        return pd.DataFrame(columns | {name: n for name, n in rare.items() if n.any()}, self._cells)

    def _success_and_time(self) -> dict[str, np.ndarray]:
        cost, won = self._moments["cost"], self._moments["cost of success"]
        rate, (low, high) = won.count / cost.count, wilson(won.count, cost.count)
        epochs, medians = self._moments["epochs"].columns("epochs"), self._times.medians(len(rate))
        # The delta method for a ratio, on the log scale.
        expected = cost.mean / rate
        squares = (
            cost.squares
            - 2 * expected * won.count * (won.mean - cost.mean)
            + expected**2 * won.count * (1 - rate)
        )
        spread = np.exp(
            Z * np.sqrt(np.maximum(squares, 0) / (cost.count - 1) / cost.count) / cost.mean
        )
        evaluations = cost.columns("evaluations")
        evaluations["evaluations_low"] = np.maximum(evaluations["evaluations_low"], 0)
        return {
            "success_rate": rate,
            "success_low": low,
            "success_high": high,
            **epochs | {"epochs_low": np.maximum(epochs["epochs_low"], 0)},
            "median_epochs": medians["searching"],
            "median_low": medians["low"],
            "median_high": medians["high"],
            **(evaluations if self._has_budget else {}),
            "expected_evaluations": expected,
            "expected_low": expected / spread,
            "expected_high": expected * spread,
        }


def has_budget(results: xr.Dataset) -> bool:
    """Whether evaluations limit the runs. Then they are the measure of time, and not epochs."""
    settings = json.loads(results.attrs.get("settings", "{}"))
    return "budget" in results.coords or settings.get("budget") is not None


def until_success(runs: Any, unit: str) -> Any:
    """The "epochs" or "evaluations" that each run took to succeed, or else all that it spent."""
    names = (
        ("success_epoch", "epochs_run")
        if unit == "epochs"
        else ("success_evaluations", "evaluations")
    )
    return xr.where(runs["success"], *(runs[name] for name in names))


def axes_of(results: xr.Dataset) -> list[str]:
    """The settings that are dimensions of `results`."""
    if not (
        isinstance(results, xr.Dataset) and "run" in results.dims and set(_NEEDED) <= set(results)
    ):
        raise UsageError(
            "Expected the results of sweep or load, with their variables and the run dimension."
        )
    return [str(name) for name in results.success.dims if name != "run"]


def flat_columns(results: xr.Dataset) -> dict[str, np.ndarray]:
    """The finished runs as columns, with `cell` as the position in the flattened grid."""
    axes, columns = axes_of(results), {}
    for name in (name for name in (*_NEEDED, "violation", *_MEANS) if name in results):
        values = results[name].transpose(*axes, "run", ...).values
        columns[name] = values.reshape(-1, *values.shape[len(axes) + 1 :])
    columns["cell"] = np.arange(len(columns["success"])) // results.sizes["run"]
    columns["success"] = columns["success"] == 1
    finished = columns["epochs_run"] > NOT_RUN
    return (
        columns if finished.all() else {name: column[finished] for name, column in columns.items()}
    )


def cell_index(coordinates: xr.Dataset, axes: list[str]) -> pd.Index:
    """A label for each cell of the flattened grid. A case goes by its settings."""
    if not axes:
        return pd.RangeIndex(1)
    index = pd.MultiIndex.from_product([coordinates[name].values for name in axes], names=axes)
    frame = index.to_frame(index=False)
    if CASE not in axes:
        return frame.set_index(axes).index
    of_cases = [
        name
        for name, c in coordinates.coords.items()
        if c.dims == (CASE,) and name not in (CASE, *CELL_TRAITS)
    ]
    for name in of_cases:
        frame[name] = coordinates[name].sel({CASE: frame[CASE].to_numpy()}).values
    if of_cases and not frame.drop(columns=CASE).duplicated().any():
        frame = frame.drop(columns=CASE)
    return frame.set_index(list(frame.columns)).index


def summarize(results: xr.Dataset | str | os.PathLike[str]) -> pd.DataFrame:
    """Success, time, best value and measures for each cell, with 95% intervals.

    Args:
        results: What `sweep` or `load` returned, or a sweep's folder, which is read piece by piece.

    Returns:
        A row for each cell. `mean_epochs` is the book's t_c, with failed runs counted at their
        limit. `median_epochs` treats them as unfinished (Kaplan-Meier). `expected_evaluations` is
        all evaluations over the number of successes, the expected running time with restarts.
        A sweep with a `budget` also has `mean_evaluations`, with failed runs at their limit.

    >>> from jaxevo import sweep
    >>> results = sweep("esss", "saddle", sigma=[0.1, 0.2], runs=50, epochs=500)
    >>> summarize(results).success_rate.tolist()
    [1.0, 1.0]
    """
    if isinstance(results, str | os.PathLike):
        folder = Path(results).expanduser()
        manifest = read_manifest(folder)
        tally = Tally.for_sweep(manifest)
        for rows in read_rows(folder, manifest, manifest, kinds=(RUNS,)):
            tally.add_rows(rows)
        table = tally.table()
        warn_of_unfinished(int(table.runs.sum()), manifest.size * manifest.runs)
        return table
    tally = Tally(results, axes_of(results))
    tally.add(flat_columns(results))
    return tally.table()

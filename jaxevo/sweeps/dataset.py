"""Collecting rows into the labelled dataset that a sweep returns."""

import json
import warnings
from typing import Any

import numpy as np
import xarray as xr

from jaxevo.sweeps.grid import CASE, is_plain
from jaxevo.sweeps.manifest import Manifest
from jaxevo.sweeps.memory import check_results_fit
from jaxevo.sweeps.variables import NOT_RUN, TRACES, Rows, is_trace


class Collector:
    """Arrays for every run of a grid, filled in as rows arrive."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        check_results_fit(manifest)
        self._arrays = {
            name: np.full(manifest.array_shape(name), v.missing, v.dtype)
            for name, v in manifest.variables.items()
        }

    def add(self, rows: Rows) -> None:
        """Takes rows whose `cell` is a position in the flattened grid."""
        columns = dict(rows.columns)
        place: list[Any] = [columns.pop("cell"), columns.pop("run")]
        if rows.kind == TRACES:
            place.append(columns.pop("epoch") // self._manifest.stride)
        for name, column in columns.items():
            self._arrays[name][(*place, *map(slice, column.shape[1:]))] = column

    def dataset(self) -> xr.Dataset:
        manifest = self._manifest
        variables = {}
        for name, array in self._arrays.items():
            dims = (
                *manifest.axes,
                "run",
                *["epoch"] * is_trace(name),
                *manifest.variables[name].sizes,
            )
            variables[name] = (dims, array.reshape(*manifest.shape, *array.shape[1:]))
        results = xr.Dataset(variables, coordinates_of(manifest), attributes_of(manifest))
        _warn_of_gaps(results)
        return results


def coordinates_of(manifest: Manifest) -> dict[str, Any]:
    coordinates: dict[str, Any] = {**manifest.axes, "run": np.arange(manifest.runs)}
    if manifest.traces:
        coordinates["epoch"] = np.arange(manifest.samples) * manifest.stride
    for name, trait in CELL_TRAITS.items():
        values = np.zeros(manifest.size, int)
        values[manifest.places_of(manifest.cells)] = [trait(cell) for cell in manifest.cells]
        coordinates[name] = (tuple(manifest.axes), values.reshape(manifest.shape))
    cases = manifest.values.get(CASE, [])
    for name in dict.fromkeys(name for case in cases for name in case):
        column = [case.get(name) for case in cases]
        if not all(is_plain(value) and not isinstance(value, str) for value in column):
            column = [_as_text(value) for value in column]
        coordinates[name] = (CASE, column)
    return coordinates


def _direction(cell: dict[str, Any]) -> int:
    """1 where the (first) objective is maximised, and -1 where it is minimised."""
    return 1 if np.ravel(cell["description"]["problem"]["space"]["maximize"])[0] else -1


CELL_TRAITS = {
    "direction": _direction,
    "has_criterion": lambda cell: bool(cell["description"]["criterion"]),
}


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        return str(value["object"])
    return "default" if value is None else str(value)


def attributes_of(manifest: Manifest) -> dict[str, Any]:
    """Text alone, so that the dataset can be saved in any format that xarray writes."""
    values = {name: [manifest.axes[name], values] for name, values in manifest.values.items()}
    return {
        "settings": json.dumps(manifest.fixed),
        "axes": json.dumps({name: values.get(name) for name in manifest.axes}),
        **manifest.produced_by,
    }


def warn_of_unfinished(finished: int, total: int) -> None:
    if finished < total:
        warnings.warn(
            f"{total - finished:,} of {total:,} runs are not finished; a dataset marks them with "
            "epochs_run = -1. Run the same sweep again to finish them.",
            stacklevel=3,
        )


def _warn_of_gaps(results: xr.Dataset) -> None:
    finished = results.epochs_run.values != NOT_RUN
    warn_of_unfinished(int(finished.sum()), finished.size)
    if blind := int(np.sum(finished & (results.invalid.values == results.evaluations.values))):
        warnings.warn(
            f"{blind:,} of {finished.size:,} runs never saw a finite value: the objective was NaN "
            "or infinite at every point they tried. Their best_value is NaN.",
            stacklevel=4,
        )

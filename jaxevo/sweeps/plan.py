"""A checked request: its cells, their programs, and whether they fit in memory."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from rich.filesize import decimal

from jaxevo import __version__
from jaxevo.checks import LARGEST_COUNT, whole_number
from jaxevo.engine.backend import local_devices
from jaxevo.engine.program import Program
from jaxevo.engine.traces import TRACES
from jaxevo.errors import UsageError, look_up
from jaxevo.sweeps.cells import Cell, build_cells
from jaxevo.sweeps.executor import tiles_in_flight
from jaxevo.sweeps.grid import CASE, Grid, is_plain, label
from jaxevo.sweeps.identity import FIRST_REVISION, REVISION
from jaxevo.sweeps.manifest import Manifest
from jaxevo.sweeps.memory import check_large_grid_fits, check_results_fit, device_memory
from jaxevo.sweeps.tiers import Tier, tiers_of
from jaxevo.sweeps.variables import Variable, variables_of

_MOST_NUMBERS = 10**9
_ONLY_BY_NAME = ("population", "evaluations")


@dataclass(frozen=True)
class Plan:
    """What a sweep will compute. Making one compiles no search. `indices` are each cell's runs."""

    grid: Grid
    cells: list[Cell]
    tiers: list[list[Tier]]
    indices: range
    traces: tuple[str, ...]
    stride: int
    devices: list[Any]
    revision: int

    @classmethod
    def of(
        cls,
        grid: Grid,
        runs: Any,
        trace: Any,
        stride: Any,
        first: int = 0,
        revision: int = REVISION,
    ) -> "Plan":
        indices = range(first, first + whole_number("runs", runs))
        stride, traces = whole_number("stride", stride), _trace_names(trace)
        check_large_grid_fits(math.prod(grid.shape), len(indices))
        cells, devices = build_cells(grid, revision), local_devices()
        tiers = [tiers_of(cell.task, indices, traces, devices[0].platform) for cell in cells]
        plan = cls(grid, cells, tiers, indices, traces, stride, devices, revision)
        for cell, program in plan._programs():
            _check_limits(cell, program)
        for name in {
            name for _, own in grid.cells() for name in own
        } & plan.manifest.variables.keys():
            raise UsageError(f"{name} names a variable of the results. Rename that argument.")
        check_results_fit(plan.manifest)
        plan.seats  # noqa: B018 - refuses a run too large for memory before a folder is made
        return plan

    @property
    def runs(self) -> int:
        return len(self.indices)

    def _programs(self) -> list[tuple[Cell, Program]]:
        return [(cell, own[0].program) for cell, own in zip(self.cells, self.tiers, strict=True)]

    @functools.cached_property
    def manifest(self) -> Manifest:
        axes = self.grid.axes
        values = {
            name: [_as_json(value) for value in axis.values]
            for name, axis in axes.items()
            if name != CASE
        }
        if CASE in axes:
            values[CASE] = [
                {name: _as_json(v) for name, v in case.items()} for case in axes[CASE].values
            ]
        return Manifest(
            fixed={name: _as_json(value) for name, value in self.grid.fixed.items()},
            axes={name: list(axis.labels) for name, axis in axes.items()},
            values={
                name: listed for name, listed in values.items() if listed != list(axes[name].labels)
            },
            cells=[{"labels": cell.labels, "description": cell.description} for cell in self.cells],
            runs=self.runs,
            traces=list(self.traces),
            stride=self.stride,
            samples=self._samples(),
            variables=self._variables(),
            produced_by={
                "jaxevo": __version__,
                "jax": jax.__version__,
                "backend": self.devices[0].platform,
                "device": self.devices[0].device_kind,
                **({} if self.revision == FIRST_REVISION else {"revision": str(self.revision)}),
            },
        )

    def _variables(self) -> dict[str, Variable]:
        """Every variable, wide enough for every cell."""
        shapes = dict.fromkeys((program, cell.dim) for cell, program in self._programs())
        first, *others = (variables_of(*pair) for pair in shapes)
        for other in others:
            if other["best_value"].sizes != first["best_value"].sizes:
                raise UsageError("All problems of a sweep must have the same number of objectives.")
            first |= {name: v.widened(first.get(name, v)) for name, v in other.items()}
        return first

    def _samples(self) -> int:
        """How many trace samples the longest run can give."""
        return max(_last_epoch(*pair) for pair in self._programs()) // self.stride + 1

    @functools.cached_property
    def seats(self) -> list[Any]:
        """A device for each tile at work: as many as the devices offer and their memory holds."""
        needed = max(
            program.tile_bytes for program in {tier.program for own in self.tiers for tier in own}
        )
        limit, is_shared = device_memory(self.devices[0]), self.devices[0].platform == "cpu"
        if needed > limit:
            raise UsageError(
                f"One run needs about {decimal(needed)} of memory and {decimal(limit)} is free. "
                "Use a smaller pop_size or dim."
            )
        fitting = limit // needed * (1 if is_shared else len(self.devices))
        return [
            self.devices[i % len(self.devices)]
            for i in range(min(tiles_in_flight(self.devices), fitting))
        ]


def _trace_names(trace: Any) -> tuple[str, ...]:
    if trace is None or isinstance(trace, bool):
        return tuple(name for name in TRACES if trace and name not in _ONLY_BY_NAME)
    names = trace if isinstance(trace, Sequence) and not isinstance(trace, str) else [trace]
    for name in names:
        look_up("trace", name, TRACES)
    return tuple(name for name in TRACES if name in names)


def _last_epoch(cell: Cell, program: Program) -> int:
    return min(int(cell.task.epochs), int(cell.task.budget) // program.least_cost - 1)


def _check_limits(cell: Cell, program: Program) -> None:
    task = cell.task
    if (numbers := max(leaf.size for leaf in jax.tree.leaves(program.run_shapes))) > _MOST_NUMBERS:
        raise UsageError(
            f"One run would hold {numbers:,} numbers in one array, and the limit is "
            f"{_MOST_NUMBERS:,}. Use a smaller pop_size or dim."
        )
    size = program.offspring
    if task.budget < size:
        raise UsageError(f"budget={task.budget} is less than the {size} evaluations of an epoch.")
    if task.budget == LARGEST_COUNT and (int(task.epochs) + 1) * size > LARGEST_COUNT > task.epochs:
        raise UsageError(
            f"{task.epochs:,} epochs of {size:,} individuals exceed the limit of "
            f"{LARGEST_COUNT:,} evaluations in one run. Use fewer epochs."
        )


def _as_json(value: Any) -> Any:
    """Numbers, names and vectors as they are; an object by its name alone."""
    if value is None or is_plain(value):
        mark = None if value is None else label(value)
        return str(mark) if mark in (np.inf, -np.inf) else mark
    if hasattr(value, "tolist"):
        return _as_json(value.tolist())
    if isinstance(value, list | tuple) and not any(map(callable, value)):
        return [_as_json(item) for item in value]
    return {"object": label(value)}

"""Whether stored runs came from the user's code as it is now, where no digest can say.

The first release stored none, and another version of Python, JAX or jaxevo may trace the same
code to other steps. Some stored runs are then computed again.
"""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

from jaxevo.engine import program
from jaxevo.engine.arctangents import through_library
from jaxevo.engine.rewriting import all_steps
from jaxevo.errors import UsageError
from jaxevo.sweeps import store
from jaxevo.sweeps.batches import Runs
from jaxevo.sweeps.identity import COMPUTATION, has_other_byte_code, needs_replay
from jaxevo.sweeps.manifest import Manifest, in_cell
from jaxevo.sweeps.plan import Plan
from jaxevo.sweeps.siblings import stored_siblings
from jaxevo.sweeps.tiers import Tier
from jaxevo.sweeps.variables import RUNS, Rows

_RUNS_A_CELL = 8
# Short runs agree this well between processors. Long ones agree exactly or not at all.
_TOLERANCE = 1e-4
Results = dict[tuple[int, int], np.ndarray]


def check_stored_runs(
    folder: Path, plan: Plan, compute: Callable[[Plan, list[Runs], Callable[[Rows], None]], None]
) -> None:
    """Refuses `plan` if it does not repeat the runs that `folder` holds.

    Args:
        folder: Any folder; there is nothing to check unless it holds a sweep.
        plan: The sweep that is to continue it.
        compute: Computes the given runs of each cell of a plan, and hands on their rows.
    """
    if not (folder / store.MANIFEST).is_file():
        return
    stored = store.read_manifest(folder)
    asked = plan.manifest
    stored.extended(asked)  # names any difference that the descriptions show
    if siblings := stored_siblings(stored, asked, plan.grid):
        plan = Plan.of(siblings, plan.runs, plan.traces, plan.stride, revision=plan.revision)
        asked = plan.manifest
        stored.extended(asked)
    earlier = {
        place: cell["description"]
        for place, cell in zip(asked.places_of(stored.cells), stored.cells, strict=True)
        if place >= 0 and needs_replay(cell["description"], asked.cells[place]["description"])
    }
    if not earlier:
        return
    chosen: list[list[int]] = [[] for _ in asked.cells]
    before: Results = {}
    for rows in store.read_rows(folder, stored, asked, (RUNS,)):
        for cell in earlier.keys() & set(np.unique(rows.columns["cell"]).tolist()):
            places = np.flatnonzero(rows.columns["cell"] == cell)
            places = places[: _RUNS_A_CELL - len(chosen[cell])]
            chosen[cell] += rows.columns["run"][places].tolist()
            before |= _results(rows, places)

    now: Results = {}
    compute(
        plan,
        [np.unique(np.array(runs, np.int32)) for runs in chosen],
        lambda rows: now.update(_results(rows, slice(None)) if rows.kind == RUNS else {}),
    )
    differing = {
        cell: run
        for (cell, run), result in before.items()
        if not np.allclose(now[cell, run], result, _TOLERANCE, 0, equal_nan=True)
    }
    for cell, run in differing.items():
        name = f"run {run}{in_cell(asked.cells[cell])}"
        if (
            COMPUTATION in earlier[cell]
            or has_other_byte_code(earlier[cell], asked.cells[cell]["description"])
            or _should_repeat(stored, asked, plan.tiers[cell][0])
        ):
            raise UsageError(
                f"The stored {name} does not repeat. Your functions or their data have changed, "
                f"or they round differently: it was made by {_maker(stored)}, and this is "
                f"{_maker(asked)}. Use the same code, versions and processor, or another folder."
            )
    if differing:
        # The first release allowed such a sweep to go on, on the evidence of its probes.
        warnings.warn(
            f"Runs stored by {_maker(stored)} do not repeat with {_maker(asked)}. So an edit to "
            "your functions that their probe values do not show would go unnoticed.",
            stacklevel=6,
        )


def _results(rows: Rows, places: np.ndarray | slice) -> Results:
    cells, runs, values, points = (
        rows.columns[name][places] for name in ("cell", "run", "best_value", "best_x")
    )
    return {
        (int(cell), int(run)): np.append(value, point)
        for cell, run, value, point in zip(cells, runs, values, points, strict=True)
    }


def _should_repeat(stored: Manifest, asked: Manifest, tier: Tier) -> bool:
    """For runs of the first release, whose arctangents could depend on the other runs."""
    if any(stored.produced_by[name] != asked.produced_by[name] for name in ("jax", "device")):
        return False
    epoch = program.step.trace(tier.program.task_shapes, tier.program.run_shapes).jaxpr
    return not any(map(through_library, all_steps(epoch.jaxpr)))


def _maker(manifest: Manifest) -> str:
    return "jaxevo {jaxevo} with JAX {jax} on {device}".format_map(manifest.produced_by)

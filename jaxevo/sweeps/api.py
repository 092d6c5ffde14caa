"""`sweep` and `load`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import xarray as xr

from jaxevo.sweeps import store
from jaxevo.sweeps.dataset import Collector
from jaxevo.sweeps.grid import Grid
from jaxevo.sweeps.plan import Plan
from jaxevo.sweeps.running import Folder, carry_out, revision_for
from jaxevo.sweeps.samples import StoredSamples


def sweep(
    algorithm: Any = None,
    problem: Any = None,
    *,
    runs: int = 100,
    cases: Sequence[Mapping[str, Any]] | None = None,
    trace: bool | str | Sequence[str] | None = None,
    stride: int = 1,
    out: Folder | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> xr.Dataset:
    """Many independent runs for every combination of settings.

    A list given for a number, name or object becomes a dimension of that name, beside `run`.

    Args:
        algorithm: A name (default "esss"), an `Algorithm`, or a function that makes one.
        problem: A name (default "saddle"), a `Problem`, or a JAX function of one point. A function
            needs `x0` or `bounds`, and is minimised unless `maximize=True`.
        runs: The runs in each cell.
        cases: Dictionaries of settings, for a design that is not a grid.
        trace: What to record along each run: names from `jaxevo list`, or True for all but
            `population` and `evaluations`.
        stride: The epochs between trace samples.
        out: A folder to store the results in. Runs that it already holds are not repeated.
        progress: Whether to show a progress bar; by default, in terminals and notebooks.
        **settings: Those of the algorithm (`pop_size`, `sigma`, ...) and of the problem (`dim`,
            `x0`, `bounds`, ...); `seed`; and the limits `epochs` (3000 unless there is a
            `budget`), `budget`, `target` and `early_stop`.

    >>> results = sweep("esss", "saddle", sigma=[0.1, 0.2], runs=50, epochs=500)
    >>> results.success.dims, bool(results.success.all())
    (('sigma', 'run'), True)
    """
    grid = Grid.of({"algorithm": algorithm, "problem": problem, **settings}, cases)
    plan = Plan.of(grid, runs, trace, stride, revision=revision_for(out))
    collector = Collector(plan.manifest)
    carry_out(plan, collector.add, out, progress)
    return collector.dataset()


def load(folder: Folder) -> xr.Dataset:
    """The results that `sweep` stored in `folder`."""
    path = Path(folder).expanduser()
    manifest = store.read_manifest(path)
    collector = Collector(manifest)
    samples = StoredSamples(manifest)
    for rows in store.read_rows(path, manifest, manifest):
        collector.add(rows)
        samples.add(rows)
    samples.warn_of_gaps()
    return collector.dataset()

"""One tile at work on one batch: the host's part between compiled calls."""

import math
import time
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import numpy as jnp

from jaxevo.engine import tiles
from jaxevo.engine.driver import NEVER
from jaxevo.engine.packing import Packed
from jaxevo.engine.threads import awaited
from jaxevo.engine.tiles import Harvest, Orders, Tile
from jaxevo.sweeps.batches import Batch, Lanes
from jaxevo.sweeps.variables import RUNS, TRACES, Rows, has_coordinates, result_columns, trace_name

# Long enough to hide the host's work, short enough for progress and Ctrl-C.
_CALL_SECONDS = {"cpu": 0.05, "gpu": 0.2}
_LONGEST_GRAIN = 64
_TRACE_GRAINS = range(16, 3, -1)


class Report(NamedTuple):
    """The rows from one call, and how many runs' worth of progress they and the live runs add."""

    rows: list[Rows]
    progress: float


class Worker:
    """Feeds a tile from a batch and paces its calls. Pacing never changes a result."""

    def __init__(
        self, batch: Batch, device: Any, stride: int, peers: int, resumed: Lanes | None
    ) -> None:
        self._batch, self._stride, self._peers, self._program = batch, stride, peers, batch.program
        self._advance = tiles.compiled(self._program, batch.table, device)
        self._table, self._tile = jax.device_put(
            (batch.table, self._first_tile(resumed, device)), device
        )
        self._live = 0 if resumed is None else len(resumed.jobs)
        self._turnover, self._under_way = 0, 0.0
        self._steps = self._grain = 4
        if self._program.traces:
            self._grain = next((g for g in _TRACE_GRAINS if stride % g == 0), stride)

    @property
    def has_work(self) -> bool:
        return bool(self._live or self._batch.waiting)

    @property
    def can_pause(self) -> bool:
        """Whether another tile could take over these runs and keep their traces in step."""
        return not self._live or not int(self._tile.clock)

    def advance(self, to_pause: bool = False) -> Report:
        """One compiled call; if `to_pause`, only as far as makes `can_pause` true."""
        batch, length = self._batch, self._program.queue_length
        # Jobs that wait in this queue are out of other workers' reach, so take few near the end.
        spare = min(4 * self._turnover, batch.waiting // (2 * self._peers))
        jobs = batch.take(
            0 if to_pause else min(self._program.layout.width - self._live + spare, length)
        )
        queue = np.zeros((length, 2), np.int32)
        queue[: len(jobs)] = jobs
        more = batch.waiting > 0 and not to_pause
        orders = Orders(len(jobs), more, 1 if to_pause else self._steps, self._grain, self._stride)

        began = time.perf_counter()
        self._tile, harvest = self._advance(
            self._tile, self._table, queue, np.array(orders, np.int32)
        )
        counts = (
            harvest.started,
            harvest.finished,
            harvest.steps,
            harvest.sampled,
            harvest.under_way,
        )
        started, finished, steps, sampled, under_way = (
            count.item() for count in jax.device_get(awaited(counts))
        )
        self._pace(time.perf_counter() - began, steps, finished)

        batch.give_back(jobs[started:])
        self._live += started - finished
        self._turnover = finished
        rows = (self._samples(harvest, sampled) if sampled else []) + (
            self._results(harvest, finished) if finished else []
        )
        before, self._under_way = self._under_way, under_way
        return Report(rows, finished + under_way - before)

    def live_lanes(self) -> Lanes:
        """The unfinished runs, for a checkpoint."""
        tile = jax.device_get(self._tile)
        runs = jax.tree.map(lambda leaf: self._runs_first(leaf)[tile.live], tile.runs)
        rows, indices = tile.jobs[tile.live].T
        epochs = self._program.run_packing.unpack(runs).state.epoch
        return Lanes(
            np.stack([self._batch.numbers[rows], indices], axis=1), epochs, jax.tree.leaves(runs)
        )

    def _first_tile(self, resumed: Lanes | None, device: Any) -> Tile:
        shapes = tiles.tile_shapes(self._program)
        if resumed is None and device.platform != "cpu":
            return jax.tree.map(
                lambda leaf: jnp.zeros(leaf.shape, leaf.dtype, device=device), shapes
            )
        tile = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
        if resumed is not None:
            count, (cells, indices) = len(resumed.jobs), resumed.jobs.T
            for leaf, saved in zip(jax.tree.leaves(tile.runs), resumed.leaves, strict=True):
                self._runs_first(leaf)[:count] = saved
            tile.jobs[:count] = np.stack(
                [np.searchsorted(self._batch.numbers, cells), indices], axis=1
            )
            tile.live[:count] = True
        return tile

    def _runs_first(self, leaf: np.ndarray) -> np.ndarray:
        return np.moveaxis(leaf, -1, 0) if self._program.layout.runs_last else leaf

    def _pace(self, seconds: float, steps: int, finished: int) -> None:
        fitting = steps * _CALL_SECONDS.get(self._program.platform, 0.2) / max(seconds, 1e-6)
        if steps >= self._steps or fitting < self._steps:
            self._steps = int(np.clip(fitting, 1, min(8 * self._steps, 2**24)))
        if not self._program.traces:
            # A refill costs about half an epoch, and a finished run idles for half a grain.
            run_length = self._program.layout.width * steps / finished if finished else math.inf
            longest = min(4 * self._grain, _LONGEST_GRAIN, self._steps)
            self._grain = int(min(math.sqrt(run_length) + 1, longest))

    def _results(self, harvest: Harvest, count: int) -> list[Rows]:
        vectors = {dtype: np.asarray(rows)[:count] for dtype, rows in harvest.results.items()}
        jobs, results = self._program.result_packing.unpack(Packed(vectors, []))
        return self._rows(RUNS, jobs, result_columns(results))

    def _samples(self, harvest: Harvest, count: int) -> list[Rows]:
        is_due = np.asarray(harvest.samples["epoch"])[:count] != NEVER
        samples = {name: np.asarray(a)[:count][is_due] for name, a in harvest.samples.items()}
        columns = {trace_name(name): samples[name] for name in self._program.traces}
        return self._rows(TRACES, samples["job"], {"epoch": samples["epoch"], **columns})

    def _rows(self, kind: str, jobs: np.ndarray, columns: dict[str, np.ndarray]) -> list[Rows]:
        """Rows for each dimension among the jobs, without the coordinates that only pad."""
        columns = {"cell": self._batch.numbers[jobs[:, 0]], "run": jobs[:, 1], **columns}
        dims = self._batch.dims[jobs[:, 0]]
        return [
            Rows(
                kind,
                {
                    name: (c[..., :dim] if has_coordinates(name) else c)[places]
                    for name, c in columns.items()
                },
            )
            for dim in np.unique(self._batch.dims)
            if len(places := np.flatnonzero(dims == dim))
        ]

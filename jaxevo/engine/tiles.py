"""The compiled code that advances a tile of runs.

A tile has a fixed number of lanes. Every few epochs, finished runs hand in their results and
their lanes take the next runs from a queue, so time follows the epochs that runs really need.
"""

import functools
import threading
import weakref
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array, lax
from jax import numpy as jnp

from jaxevo.engine.arrays import choose, take
from jaxevo.engine.caches import MOST_PROGRAMS
from jaxevo.engine.driver import NEVER, Run, Task
from jaxevo.engine.layout import compiler_options
from jaxevo.engine.loops import for_engine_options
from jaxevo.engine.packing import Packed
from jaxevo.engine.program import JOB, Program, abstract, is_scratch, start, step, with_space
from jaxevo.engine.threefry import split

_LOCKS: "weakref.WeakValueDictionary[int, Any]" = weakref.WeakValueDictionary()
_LOCKING = threading.Lock()


class Tile(NamedTuple):
    """Each lane's packed run, its (table row, run index), and whether its result is still owed."""

    runs: Packed
    jobs: Any
    live: Any
    clock: Any


class Orders(NamedTuple):
    """What one call is to do.

    Attributes:
        queued: How many rows of the queue are jobs.
        more_to_come: Whether to return as soon as a lane finds the queue empty.
        steps: After how many epochs to return.
        grain: The epochs between refills; with traces, a divisor of `stride`.
        stride: The epochs between trace samples.
    """

    queued: Any
    more_to_come: Any
    steps: Any
    grain: Any
    stride: Any


class Harvest(NamedTuple):
    """What one call did.

    Attributes:
        results: Packed jobs and results, in the first `finished` rows.
        samples: Traces with each lane's `job` and `epoch`, in the first `sampled` rows.
        under_way: How far the live runs are towards their limits, in runs.
    """

    started: Any
    finished: Any
    steps: Any
    sampled: Any
    results: dict[str, Any]
    samples: dict[str, Any]
    under_way: Any = None


def tile_shapes(program: Program) -> Tile:
    layout = program.layout
    one = jax.eval_shape(program.run_packing.pack, with_space(program.run_shapes, None))
    runs = jax.tree.map(lambda leaf: abstract(layout.shape(leaf.shape), leaf.dtype), one)
    lanes = layout.width
    return Tile(
        runs, abstract((lanes, 2), np.int32), abstract((lanes,), bool), abstract((), np.int32)
    )


def compiled(program: Program, table: Packed, device: Any) -> Any:
    """`(tile, table, queue, orders) -> (tile, harvest)`. It takes over the given tile's buffers.

    The table holds packed cells, a row each; `orders` is a vector of the fields of `Orders`.
    """
    leaves, structure = jax.tree.flatten(table)
    key = (program, structure, tuple(abstract(leaf.shape, leaf.dtype) for leaf in leaves), device)
    # Threads that want the same program wait for the first.
    with _LOCKING:
        lock = _LOCKS.setdefault(hash(key), threading.Lock())
    with lock:
        return _compile(*key)


@functools.lru_cache(maxsize=MOST_PROGRAMS)
def _compile(program: Program, structure: Any, leaves: tuple[Any, ...], device: Any) -> Any:
    @for_engine_options
    def advance(tile: Tile, table: Packed, queue: Array, orders: Array) -> tuple[Tile, Harvest]:
        return _Call(program, table, queue, Orders(*orders)).work(tile)

    sharding = jax.device_put(np.int32(0), device).sharding
    queue, orders = (
        abstract((program.queue_length, 2), np.int32),
        abstract((len(Orders._fields),), np.int32),
    )
    shapes = jax.tree.map(
        lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding),
        (tile_shapes(program), structure.unflatten(leaves), queue, orders),
    )
    return jax.jit(advance, donate_argnums=0).lower(*shapes).compile(compiler_options(device))


@dataclass(frozen=True)
class _Call:
    program: Program
    table: Packed
    queue: Array
    orders: Orders

    def work(self, tile: Tile) -> tuple[Tile, Harvest]:
        tile, harvest = lax.while_loop(self._goes_on, self._round, (tile, self._empty_harvest()))
        shares = self._map(_share_done, tile.runs, self._cells(tile.jobs))
        return tile, harvest._replace(under_way=jnp.sum(jnp.where(tile.live, shares, 0)))

    def _goes_on(self, carry: tuple[Tile, Harvest]) -> Array:
        (tile, harvest), orders = carry, self.orders
        fewest = jnp.where(orders.more_to_come > 0, len(tile.live), 1)
        has_work = (jnp.sum(tile.live) >= fewest) | (harvest.started < orders.queued)
        return (
            has_work & (harvest.sampled < self.program.sample_rows) & (harvest.steps < orders.steps)
        )

    def _round(self, carry: tuple[Tile, Harvest]) -> tuple[Tile, Harvest]:
        (tile, harvest), grain = carry, self.orders.grain
        free, steps = ~tile.live, grain
        if self.program.traces:
            # Samples fall one epoch after a refill, on epochs 0, stride, 2 stride and so on.
            free, steps = free & (tile.clock == 0), jnp.where(tile.clock == 0, 1, grain - 1)
            tile = tile._replace(clock=(tile.clock + steps) % grain)
        tile, cells, started = self._refill(tile, free, harvest.started)
        runs, taken = self._epochs(tile.runs, cells, steps)
        tile, harvest = (
            tile._replace(runs=runs),
            harvest._replace(started=started, steps=harvest.steps + taken),
        )
        if self.program.traces:
            harvest = self._sample(tile, cells, harvest)
        return self._collect(tile, cells, harvest)

    def _cells(self, jobs: Array) -> dict[str, Array]:
        return self.program.layout.map(lambda row: take(self.table.vectors, row), jobs[:, 0])

    def _open(self, run: Packed, cell: dict[str, Array]) -> tuple[Array, Task, Run]:
        keys, task = self.program.cell_packing.unpack(Packed(cell, self.table.loose))
        return keys, task, with_space(self.program.run_packing.unpack(run), task.problem.space)

    def _close(self, run: Run) -> Packed:
        return self.program.run_packing.pack(with_space(run, None))

    def _map(self, function: Any, runs: Packed, cells: dict[str, Array], *others: Array) -> Any:
        """`function(task, run, *others)` in every lane."""
        return self.program.layout.map(
            lambda run, cell, *others: function(*self._open(run, cell)[1:], *others),
            runs,
            cells,
            *others,
        )

    def _refill(self, tile: Tile, free: Array, started: Array) -> tuple[Tile, Any, Array]:
        ends = started + _running_count(free)
        is_hired = free & (ends <= self.orders.queued)
        # A lane with nothing to do repeats a real run, so that no objective ever sees garbage.
        jobs = choose(free, take(self.queue, jnp.where(is_hired, ends - 1, 0)), tile.jobs)

        def restart(packed: Packed, cell: Any, index: Array, free: Array, hired: Array) -> Packed:
            keys, task, run = self._open(packed, cell)
            fresh = start(task, *(split(key, 1, index)[0] for key in keys))
            fresh = fresh.replace(done=fresh.done | ~hired)
            return self._close(
                jax.tree.map(
                    lambda new, old: old if is_scratch(old) else choose(free, new, old),
                    fresh,
                    run,
                    is_leaf=is_scratch,
                )
            )

        cells = self._cells(jobs)
        runs = self.program.layout.map(restart, tile.runs, cells, jobs[:, 1], free, is_hired)
        tile = tile._replace(runs=runs, jobs=jobs, live=tile.live | is_hired)
        return tile, cells, jnp.minimum(ends[-1], self.orders.queued)

    def _epochs(self, runs: Packed, cells: Any, steps: Array) -> tuple[Packed, Array]:
        # With two epochs a turn, a GPU alternates between two buffers and need not copy back.
        in_twos = self.program.platform != "cpu" and not self.program.traces

        def epoch(runs: Packed) -> Packed:
            return self._map(lambda task, run: self._close(step(task, run)), runs, cells)

        def turn(carry: tuple[Packed, Array]) -> tuple[Packed, Array]:
            runs = epoch(carry[0])
            return epoch(lax.optimization_barrier(runs)) if in_twos else runs, carry[
                1
            ] + 1 + in_twos

        def goes_on(carry: tuple[Packed, Array]) -> Array:
            return (carry[1] < steps) & ~jnp.all(
                self._map(lambda _, run: run.done, carry[0], cells)
            )

        return lax.while_loop(goes_on, turn, (runs, jnp.int32(0)))

    def _sample(self, tile: Tile, cells: Any, harvest: Harvest) -> Harvest:
        def sample(task: Task, run: Run, live: Array) -> dict[str, Array]:
            epoch = run.state.epoch - 1
            is_due = live & (run.result.epochs_run == epoch) & (epoch % self.orders.stride == 0)
            return self.program.observe(run) | {"epoch": jnp.where(is_due, epoch, NEVER)}

        row = self.program.layout.runs_first(self._map(sample, tile.runs, cells, tile.live))
        samples = jax.tree.map(
            lambda rows, new: rows.at[harvest.sampled].set(new),
            harvest.samples,
            row | {"job": tile.jobs},
        )
        return harvest._replace(
            samples=samples, sampled=harvest.sampled + jnp.any(row["epoch"] != NEVER)
        )

    def _collect(self, tile: Tile, cells: Any, harvest: Harvest) -> tuple[Tile, Harvest]:
        def hand_in(task: Task, run: Run, row: Array, index: Array) -> Any:
            return run.done, self.program.result_packing.pack(
                (jnp.stack([row, index]), run.result)
            ).vectors

        done, rows = self.program.layout.runs_first(
            self._map(hand_in, tile.runs, cells, *tile.jobs.T)
        )
        ended = tile.live & done
        ends = harvest.finished + _running_count(ended)
        place = jnp.where(ended, ends - 1, len(ended) + self.program.queue_length)
        results = jax.tree.map(
            lambda kept, new: kept.at[place].set(new, mode="drop", wrap_negative_indices=False),
            harvest.results,
            rows,
        )
        return tile._replace(live=tile.live & ~done), harvest._replace(
            results=results, finished=ends[-1]
        )

    def _empty_harvest(self) -> Harvest:
        def rows(shapes: Any, *leading: int) -> Any:
            return jax.tree.map(lambda one: jnp.zeros((*leading, *one.shape), one.dtype), shapes)

        program, zero = self.program, jnp.int32(0)
        result = jax.eval_shape(program.result_packing.pack, (JOB, program.run_shapes.result))
        labels = {"job": JOB, "epoch": abstract((), np.int32)} if program.traces else {}
        samples = rows(program.sample_shapes | labels, program.sample_rows, program.layout.width)
        return Harvest(
            zero,
            zero,
            zero,
            zero,
            rows(result.vectors, program.layout.width + program.queue_length),
            samples,
        )


def _running_count(flags: Array) -> Array:
    if len(flags) > 256:
        return jnp.cumsum(flags, dtype=np.int32)
    # One kernel, where `cumsum` takes four.
    return jnp.sum(flags[None] & np.tri(len(flags), dtype=bool), axis=1, dtype=np.int32)


def _share_done(task: Task, run: Run) -> Array:
    return jnp.maximum(
        (run.result.epochs_run + 1) / (task.epochs + 1.0), run.result.evaluations / task.budget
    )

"""What decides a compiled program, and the shapes and sizes that follow from it."""

import functools
import math
import weakref
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxevo.engine import driver
from jaxevo.engine.driver import Run, Task
from jaxevo.engine.layout import Layout, largest_array
from jaxevo.engine.packing import Packing
from jaxevo.engine.population import Scratch
from jaxevo.engine.traces import TRACES

# Larger leaves, such as training data, are shared by a tile and not copied to each lane.
_LARGEST_PER_LANE = 1024
# An epoch holds about this many arrays of its largest size at once.
_ARRAYS_PER_EPOCH = 8
_BUFFER_NUMBERS = 2**23

abstract = functools.lru_cache(maxsize=4096)(jax.ShapeDtypeStruct)
# Under `jit`, one trace of an epoch serves both the choice of layout and the program.
start, step = jax.jit(driver.start), jax.jit(driver.step)
_KEY, JOB = abstract((2,), np.uint32), abstract((2,), np.int32)
# An equal program that a plan or a compiled tile still holds already knows its shapes.
_IN_USE: "weakref.WeakValueDictionary[Any, Program]" = weakref.WeakValueDictionary()


@dataclass(frozen=True)
class Program:
    """Everything that decides what is compiled. Tasks that differ only in numbers share one."""

    structure: Any
    leaves: tuple[jax.ShapeDtypeStruct, ...]
    traces: tuple[str, ...]
    platform: str
    x64: bool
    wide: bool

    @classmethod
    def of(
        cls, task: Task, traces: tuple[str, ...], platform: str, wide: bool = False
    ) -> "Program":
        leaves, structure = jax.tree.flatten(task)
        shapes = tuple(abstract(leaf.shape, leaf.dtype) for leaf in leaves)
        fields = (structure, shapes, traces, platform, jax.config.read("jax_enable_x64"), wide)
        return _IN_USE.setdefault(fields, cls(*fields))

    def observe(self, run: Run) -> dict[str, Array]:
        return {name: TRACES[name](run) for name in self.traces}

    @property
    def task_shapes(self) -> Task:
        return self.structure.unflatten(self.leaves)

    @functools.cached_property
    def run_shapes(self) -> Run:
        return start.eval_shape(self.task_shapes, _KEY, _KEY)

    @functools.cached_property
    def sample_shapes(self) -> dict[str, jax.ShapeDtypeStruct]:
        return jax.eval_shape(self.observe, self.run_shapes) if self.traces else {}

    @functools.cached_property
    def cell_packing(self) -> Packing:
        """For a cell's two keys and its task. The loose leaves are shared by the whole tile."""
        shapes = (abstract((2, 2), np.uint32), self.task_shapes)
        return Packing(shapes, lambda leaf: leaf.size <= _LARGEST_PER_LANE, self.layout.runs_last)

    @functools.cached_property
    def run_packing(self) -> Packing:
        """For a run without its space, which its task has too. Packing pays with the runs last."""
        packs = self.layout.runs_last
        return Packing(with_space(self.run_shapes, None), lambda leaf: packs and not leaf.shape)

    @functools.cached_property
    def result_packing(self) -> Packing:
        """For a job and its result."""
        return Packing((JOB, self.run_shapes.result))

    @functools.cached_property
    def offspring(self) -> int:
        """The most offspring that an epoch evaluates."""
        return self._cost[1]

    @functools.cached_property
    def least_cost(self) -> int:
        """The fewest evaluations that an epoch takes."""
        return self._cost[0]

    @functools.cached_property
    def _cost(self) -> list[int]:
        costs = []

        def measure(task: Task, run: Run) -> None:
            cost = task.algorithm.evaluations(run.state)
            is_fixed = isinstance(cost, int)
            costs.extend(
                [cost] * 2 if is_fixed else [1, driver.ask(task, run)[1].state.asked().size]
            )

        jax.eval_shape(measure, self.task_shapes, self.run_shapes)
        return costs

    @functools.cached_property
    def largest_array(self) -> int:
        """The size of the largest array in one run's epoch, scratch buffers apart."""
        nodes = jax.tree.leaves(self.run_shapes, is_scratch)
        scratch = {leaf.shape for leaf in jax.tree.leaves(list(filter(is_scratch, nodes)))}
        made = largest_array(step.trace(self.task_shapes, self.run_shapes).jaxpr, scratch)
        if scratch and self.platform != "cpu":
            # A GPU reads such a buffer in large groups, but within one kernel.
            made = 1
        return max(made, *(node.size for node in nodes if not is_scratch(node)))

    @functools.cached_property
    def layout(self) -> Layout:
        return Layout.for_size(
            self.largest_array, _numbers_in(self.run_shapes), self.platform, self.wide
        )

    @property
    def tile_bytes(self) -> int:
        """About how much memory a tile at work takes."""
        numbers = _ARRAYS_PER_EPOCH * self.largest_array + 2 * _numbers_in(self.run_shapes)
        return self.layout.width * numbers * (8 if self.x64 else 4)

    @functools.cached_property
    def queue_length(self) -> int:
        width = self.layout.width
        fits = _BUFFER_NUMBERS // _numbers_in(self.run_shapes.result)
        return max(width, min(fits, max(2 * width, 4096)))

    @property
    def sample_rows(self) -> int:
        fits = _BUFFER_NUMBERS // (self.layout.width * (_numbers_in(self.sample_shapes) + 3))
        return int(np.clip(fits, 1, 256))


def with_space(run: Run, space: Any) -> Run:
    return run.replace(state=run.state.replace(space=space))


def is_scratch(node: Any) -> bool:
    return isinstance(node, Scratch)


def _numbers_in(shapes: Any) -> int:
    return sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(shapes))

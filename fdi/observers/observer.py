"""What all observers share, and running them along records."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import struct
from jax import Array
from jax import numpy as jnp

from jaxevo.checks import real_numbers, unmasked
from jaxevo.engine.afresh import JitAfresh
from jaxevo.engine.backend import on_cpu
from jaxevo.engine.cores import in_float64_on_cpu, on_every_core
from jaxevo.engine.kernels import in_gpu_kernel
from jaxevo.engine.lanes import map_last
from jaxevo.engine.loops import compiled, scan
from jaxevo.engine.retracing import ignoring_earlier_traces
from jaxevo.engine.rewriting import all_steps
from jaxevo.engine.threads import interruptible
from jaxevo.engine.tracing import Snapshot
from jaxevo.errors import UsageError
from jaxevo.fdi.observers.system import System
from jaxevo.trees import Grammar
from jaxevo.trees.interpreter import execute
from jaxevo.trees.program import prepared
from jaxevo.trees.rollouts import LANES

_MOST_NUMBERS = 10**9


class Estimates(NamedTuple):
    """Arrays of shape (..., samples, signals). A residual is NaN where its output is missing."""

    states: np.ndarray
    residuals: np.ndarray


class Trees(NamedTuple):
    """An individual, as a vector of its grammar."""

    grammar: Grammar
    x: Any


class Observer(struct.PyTreeNode):
    """Subclasses write `begin`, `innovation` and `update` as pure functions for one run.

    Attributes:
        start: The first estimate, where a run is given none.
        trees: Functions of `variables`, whose values `update` is given.
    """

    system: System
    start: Any = struct.field(kw_only=True)
    trees: Trees | None = struct.field(default=None, kw_only=True)

    def begin(self, x: Array) -> Any:
        """The state of the observer, for a first estimate."""
        return x

    def innovation(self, state: Any, y: Array) -> Array:
        """The output's error."""
        raise NotImplementedError

    def update(self, state: Any, u: Array, y: Array, values: Array) -> tuple[Any, dict[str, Array]]:
        """The next state; and this sample's `estimate`, `residual` and any details, by name."""
        raise NotImplementedError

    def variables(self, state: Any, u: Array, y: Array) -> Array:
        """The errors of the outputs, their norm, and the inputs."""
        error = known(self.innovation(state, y), y)
        return jnp.concatenate([error, jnp.sqrt(jnp.sum(error**2))[None], u])

    @property
    def variable_names(self) -> list[str]:
        errors = [f"e{i + 1}" for i in range(self.system.outputs)]
        return [*errors, "norm", *(f"u{i + 1}" for i in range(self.system.inputs))]

    @property
    def tree_names(self) -> list[str]:
        return []

    def equations(self, digits: int = 12) -> Any:
        """The evolved functions of the errors e, their `norm` and the inputs u."""
        from jaxevo.models.equations.formulas import Writer
        from jaxevo.trees.symbolic import nested

        if self.trees is None:
            raise UsageError("This observer has no evolved functions.")
        names = self.variable_names + self.tree_names
        return Writer(digits).static(
            nested(*self.trees), names, np.zeros(len(names)), np.ones(len(names))
        )

    def run(self, u: Any, y: Any, x0: Any = None) -> Estimates:
        """The estimates for one record or many. NaN in `y` skips that update.

        Args:
            u: Inputs, of shape (..., samples, inputs). A vector stands for one signal.
            y: Outputs, likewise.
            x0: First estimates, of shape (..., states). Leading axes of the three broadcast.
        """
        return Estimates(*self.record(u, y, x0, ("estimate", "residual")))

    def begin_one(self) -> Any:
        """The state from which `follow` starts."""
        state = self.begin(self.start)
        return Snapshot(), jax.tree.map(lambda leaf: np.asarray(leaf, float)[..., None], state)

    def follow(self, state: Any, u: np.ndarray, y: np.ndarray) -> tuple[Any, np.ndarray]:
        """The next state and the residuals, for the next rows of one record."""
        # A stream keeps the equations that it began with, as tracing costs more than a row does.
        snapshot, state = state
        parts, done = [], 0
        with in_float64_on_cpu():
            _, followed = snapshot.once(id(self), lambda: (self, _followed.bind(self)))
            while done < len(u):
                # A few lengths serve for all, so that few are compiled.
                rows = slice(done, done := done + min(16 ** int(np.log2(len(u) - done) // 4), 4096))
                call = functools.partial(followed, state, u[rows, :, None], y[rows, :, None])
                state, (own,) = interruptible(call) if self._may_not_end else call()
                parts.append(np.asarray(own)[:, :, 0])
        return (snapshot, state), np.concatenate(parts)

    @functools.cached_property
    def _may_not_end(self) -> bool:
        """Whether a step holds a `while_loop`. A thread for each row would triple its cost."""
        u, y = np.zeros(self.system.inputs), np.zeros(self.system.outputs)
        values = np.zeros(0 if self.trees is None else self.trees.grammar.trees)
        with ignoring_earlier_traces():
            state = self.begin(self.start)
            traced = jax.make_jaxpr(lambda *a: self.update(*a))(state, u, y, values)
        return any(step.primitive.name == "while" for step in all_steps(traced.jaxpr))

    def fingerprint(self) -> np.ndarray:
        """Its residuals on made-up signals, by which a stored detector knows it again."""
        u, y = (
            np.cos(np.arange(16 * n)).reshape(16, n) + 1.5
            for n in (self.system.inputs, self.system.outputs)
        )
        return self.follow(self.begin_one(), u, y)[1][:4]

    def record(self, u: Any, y: Any, x0: Any, names: tuple[str, ...]) -> list[np.ndarray]:
        """Those of the details of `update`, in float64 unless `y` is float32."""
        system, dtype = self.system, np.float32 if np.asarray(y).dtype == np.float32 else float
        y = signals("y", y, system.outputs, dtype)
        u = y[..., :0] if u is None and not system.inputs else signals("u", u, system.inputs, dtype)
        x0 = np.asarray(self.start if x0 is None else real_numbers("x0", np.asarray(x0)), dtype)
        if x0.shape[-1:] != (system.states,) or u.shape[-2] != y.shape[-2] or np.isnan(u).any():
            raise UsageError(
                f"x0 needs {system.states} numbers, and u a full row for each row of y; the "
                f"shapes are {x0.shape}, {u.shape} and {y.shape}."
            )
        try:
            batch = np.broadcast_shapes(u.shape[:-2], y.shape[:-2], x0.shape[:-1])
        except ValueError:
            raise UsageError(
                f"The runs of {u.shape}, {y.shape} and {x0.shape} do not match."
            ) from None
        count = int(np.prod(batch))
        if not 0 < count * y.shape[-2] * system.states <= _MOST_NUMBERS:
            raise UsageError(
                f"The estimates must number 1 to {_MOST_NUMBERS:,}; run them in parts."
            )
        width = min(LANES, 1 << (count - 1).bit_length()) if on_cpu() else count

        def in_runs(array: np.ndarray, own: int) -> np.ndarray:
            shape = array.shape[-own:]
            is_shared = array.ndim == own
            return (
                array[None]
                if is_shared
                else np.broadcast_to(array, batch + shape).reshape(count, *shape)
            )

        arrays = in_runs(u, 2), in_runs(y, 2), in_runs(x0, 1)
        with jax.enable_x64(dtype is float):
            recorded = _recorder(names, width).bind(self, tuple(a.shape[1:] for a in arrays))
            return _in_tiles(recorded, arrays, batch, width)


def _in_tiles(
    function: Callable[..., Any], arrays: Sequence[np.ndarray], batch: tuple[int, ...], width: int
) -> list[np.ndarray]:
    count, results = int(np.prod(batch)), dict[int, np.ndarray]()

    def tile(first: int) -> None:
        rows = (
            slice(first, first + width)
            if first + width <= count
            else np.arange(first, first + width) % count
        )
        for i, found in enumerate(function(*(a[rows] if len(a) > 1 else a for a in arrays))):
            whole = results.setdefault(i, np.empty((*found.shape[:-1], count), found.dtype))
            whole[..., first : first + width] = np.asarray(found)[..., : count - first]

    list(on_every_core(tile, range(0, count, width)))
    return [
        np.moveaxis(a, -1, 0).reshape(*batch, *a.shape[:-1]) for _, a in sorted(results.items())
    ]


@functools.cache
def _recorder(names: tuple[str, ...], width: int) -> JitAfresh:
    def recorded(observer: Observer, *arrays: Array) -> Any:
        return _recorded(names, width, observer, *arrays)

    return JitAfresh(recorded, compiled())


def _recorded(names: tuple[str, ...], width: int, observer: Observer, *arrays: Array) -> Any:
    u, y, x0 = (jnp.moveaxis(array, 0, -1) for array in arrays)
    state = map_last(observer.begin, [jnp.broadcast_to(x0, (len(x0), width))])
    return _along(names, observer, state, u, y)[1]


@functools.partial(JitAfresh, jit=compiled())
def _followed(observer: Observer, state: Any, u: Array, y: Array) -> Any:
    return _along(["residual"], observer, state, u, y)


def _along(names: Sequence[str], observer: Observer, state: Any, u: Array, y: Array) -> Any:
    """The last state and the details, for arrays with samples first and runs last."""
    trees = observer.trees
    program = trees and prepared(trees.grammar, trees.grammar.unpack(trees.x))

    def step(state: Any, sample: Any) -> Any:
        width = jax.tree.leaves(state)[0].shape[-1]
        sample = [jnp.broadcast_to(array, (len(array), width)) for array in sample]
        values = sample[1][:0]
        if trees and program:
            variables = map_last(observer.variables, [state, *sample])
            values = execute(trees.grammar.functions, *program, variables)
        state, details = map_last(observer.update, [state, *sample, values])
        return state, [details[name] for name in names]

    def of_runs(state: Any, u_of_each: Array | None, y_of_each: Array | None) -> Any:
        samples = (u if u_of_each is None else u_of_each, y if y_of_each is None else y_of_each)
        return scan(step, state, samples)

    return in_gpu_kernel(of_runs, state, *(a if a.shape[-1] > 1 else None for a in (u, y)))


def observe(observers: Sequence[Observer], u: Any, y: Any, x0: Any = None) -> Estimates:
    """`run` for several candidates, on a first axis. New numbers compile nothing."""
    with Snapshot().held():
        estimates = [observer.run(u, y, x0) for observer in observers]
    return Estimates(*map(np.stack, zip(*estimates, strict=True)))


def signals(name: str, given: Any, count: int, dtype: Any = float) -> np.ndarray:
    try:
        array = np.asarray(unmasked(given), dtype)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{name} must hold numbers: {error}") from None
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim < 2 or array.shape[-1] != count:
        raise UsageError(f"{name} needs the shape (..., samples, {count}), not {np.shape(given)}.")
    return array


def first_estimate(system: System, given: Any) -> np.ndarray:
    x = (
        np.zeros(system.states)
        if given is None
        else np.ravel(real_numbers("x0", np.asarray(given)))
    )
    if len(x) != system.states:
        raise UsageError(f"x0 needs {system.states} numbers, not {len(x)}.")
    return x


def known(values: Array, y: Array) -> Array:
    """`values` with zeros in the rows of missing outputs."""
    return jnp.where(jnp.isnan(y).reshape(-1, *[1] * (values.ndim - 1)), 0, values)

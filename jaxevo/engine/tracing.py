"""A user's function as what it computes, and the arrays that it computes with.

JAX knows a function by its identity, and so misses a change to a global variable, to an array or
to a helper. Here each call from the host traces the function again. Compiled programs are looked
up by a digest of that trace, and its arrays are their arguments.
"""

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import jax
import numpy as np
from jax import Array
from jax import numpy as jnp

# JAX's public switch holds for the whole process, and this one for a thread.
from jax._src.config import check_static_indices
from jax.core import eval_jaxpr

from jaxevo.engine import caches
from jaxevo.engine.caches import signature_of
from jaxevo.engine.digests import Digester, array_digest, digest_of
from jaxevo.engine.hoisting import hoisted
from jaxevo.engine.jaxprs import inner_jaxprs
from jaxevo.engine.loops import without_deadlocks
from jaxevo.engine.retracing import ignoring_earlier_traces
from jaxevo.engine.sampling import float_dtype
from jaxevo.engine.threads import interruptible
from jaxevo.errors import UsageError

T = TypeVar("T")

_MOST_PROBES = 64
_numbers = itertools.count()
_snapshot: ContextVar["Snapshot | None"] = ContextVar("snapshot", default=None)


class NotTraceable(UsageError):
    """The function needs concrete numbers."""


class Snapshot:
    """A stretch of work during which users' code and data stay as they are, and are traced once."""

    def __init__(self) -> None:
        self.number = next(_numbers)
        self._known: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Snapshot, ()

    @staticmethod
    def current() -> "Snapshot":
        return _snapshot.get() or Snapshot()

    @contextmanager
    def held(self) -> Iterator[None]:
        token = _snapshot.set(self)
        try:
            yield
        finally:
            _snapshot.reset(token)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]


@dataclass(frozen=True)
class Computation:
    """What a function does with its constants and its arguments. Equal ones share a program.

    Attributes:
        callbacks: The Python functions that it calls while it runs.
        output_tree: The structure of its result.
        jaxpr: Takes the constants, then the leaves of the arguments.
        embedded: Constants that are compiled in.
    """

    digest: str
    callbacks: tuple[Any, ...] = field(hash=False)
    output_tree: Any
    jaxpr: Any = field(compare=False)
    output: Any = field(compare=False)
    embedded: tuple[Any, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class Ignored:
    """A part of a pytree's structure that decides nothing about its program."""

    value: Any = field(compare=False)


@dataclass(frozen=True, eq=False)
class _Sample:
    """A function's name, the points at which it is probed, and its further arguments."""

    role: str
    name: str
    points: np.ndarray
    others: tuple[Any, ...]


@jax.tree_util.register_pytree_node_class
class Traced:
    """A function as a pytree, whose leaves are the arrays that it closes over.

    As `traced` returns it, it still has the Python function, which it calls and can trace again.
    A copy that JAX makes, such as an argument of `jit`, has only the trace.
    """

    def __init__(
        self,
        computation: Computation,
        constants: Sequence[Any],
        sample: _Sample | None = None,
        function: Callable[..., Any] | None = None,
    ) -> None:
        self.computation = computation
        self.constants = tuple(constants)
        self._sample: Any = sample
        self._function = function
        self._traced_in: tuple[int, np.dtype] | None = None

    @classmethod
    def of(cls, function: Callable[..., Any], *arguments: Any, custom_rules: bool = True) -> Self:
        """The trace alone, for pytrees of arrays with the shapes and dtypes of `arguments`.

        Without `custom_rules` it drops custom derivatives, which take long to trace.
        """
        leaves, structure = jax.tree.flatten(arguments)

        def flat(*leaves: Any) -> Any:
            return function(*jax.tree.unflatten(structure, leaves))

        with ignoring_earlier_traces(Snapshot.current().number):
            closed, output = jax.make_jaxpr(flat, return_shape=True)(*leaves)
            jaxpr, constants, derivatives = hoisted(closed, custom_rules)
        digester = Digester()
        digest = digest_of(*map(digester.digest, [jaxpr, *derivatives]))
        # JAX's caches keep the arrays that a helper or a loop's body closes over.
        is_nested = any(map(inner_jaxprs, closed.eqns))
        size = sum(c.size * c.dtype.itemsize for c in constants) if is_nested else 0
        caches.admit_arrays(size)
        callbacks = tuple(digester.callbacks)
        computation = Computation(digest, callbacks, jax.tree.structure(output), jaxpr, output)
        return cls(computation, constants)

    def tree_flatten(self) -> tuple[tuple[Any, ...], tuple[Computation, Ignored]]:
        return self.constants, (self.computation, Ignored(self._sample))

    @classmethod
    def tree_unflatten(cls, structure: tuple[Computation, Ignored], leaves: Sequence[Any]) -> Self:
        return cls(structure[0], leaves, structure[1].value)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._function is None or self._traced_in is None:
            raise TypeError("A trace cannot be pickled. Pickle the function, or what holds it.")
        return _traced_in, (self._traced_in[1] == np.float64, self._function, self._sample)

    def __repr__(self) -> str:
        return f"Traced({self.name if self._sample else self.computation.digest})"

    def __call__(self, *arguments: Any) -> Any:
        if self._function is not None:
            return self._function(*arguments)
        computation = self.computation
        inputs = [*computation.embedded, *self.constants, *jax.tree.leaves(arguments)]
        expected = [var.aval for var in computation.jaxpr.invars]
        if list(map(jnp.shape, inputs)) != [aval.shape for aval in expected]:
            raise UsageError(
                f"{self!r} was traced for arguments of other shapes. "
                "A state must keep its structure and its shapes from one call to the next."
            )
        results = eval_jaxpr(computation.jaxpr, [], *map(_in_dtype, inputs, expected))
        return computation.output_tree.unflatten(map(jnp.asarray, results))

    @property
    def name(self) -> str:
        return self._sample.name

    @property
    def output(self) -> Any:
        """The shapes and dtypes of its result."""
        return self.computation.output

    @property
    def probes(self) -> list[float]:
        """Its values at fixed points."""

        def evaluate() -> list[float]:
            sample = self._sample
            values = interruptible(lambda: _at_points(self, sample.points, sample.others))
            values = np.asarray(values, float).ravel()
            return values[:: -(-len(values) // _MOST_PROBES)].tolist()

        return Snapshot.current().once(("probes", self._sample, self.computation), evaluate)

    @property
    def fingerprint(self) -> str:
        """A digest of all that it computes, data included, which holds between processes."""
        computation = self.computation

        def compute() -> tuple[str, Computation]:
            constants = [array_digest(c) for c in (*computation.embedded, *self.constants)]
            return Digester().digest(computation.jaxpr, constants), computation

        return Snapshot.current().once(("fingerprint", id(computation)), compute)[0]

    def retraced(self, *others: Any) -> "Traced":
        """As the function computes now, in the current precision; with any new `others`."""
        if self._function is None:
            return self
        function, sample, snapshot = self._function, self._sample, Snapshot.current()
        others = others or sample.others
        if signature_of(others) != signature_of(sample.others):
            return _checked(function, replace(sample, others=others))
        if self._traced_in == (snapshot.number, float_dtype()):
            return self
        return snapshot.once((self, float_dtype()), lambda: _checked(function, sample))

    def embedded(self) -> "Traced":
        """With its arrays compiled in. XLA then folds them, which changes the rounding."""
        if not self.constants:
            return self

        def embed() -> Computation:
            digest = digest_of(self.computation.digest, self.fingerprint)
            return replace(self.computation, digest=digest, embedded=self.constants)

        computation = Snapshot.current().once(
            ("embedded", self.fingerprint, self.computation), embed
        )
        return Traced(computation, (), self._sample)


def name_of(function: Any) -> str:
    function = getattr(function, "func", function)
    return getattr(function, "__name__", type(function).__name__)


def traced(
    function: Callable[..., Any], role: str, points: np.ndarray, *others: Any, origin: Any = None
) -> Traced:
    """`function(point, *others)`, once JAX has traced it in the current precision.

    Args:
        function: Takes a row of `points`, and `others`.
        role: What to call it in an error.
        points: Where to probe it.
        *others: Its further arguments.
        origin: The user's own function, if `function` only adapts that.

    Raises:
        NotTraceable: If it is no JAX function of such arguments.
    """
    name = name_of(function if origin is None else origin)
    return _checked(function, _Sample(role, name, points, others))


def is_traced(node: Any) -> bool:
    return isinstance(node, Traced)


def retraced(tree: T) -> T:
    """`tree` with each `Traced` as its function computes now, in the current precision.

    A node with a method `retraced` does that for itself.
    """

    def renews(node: Any) -> bool:
        return hasattr(type(node), "retraced")

    return jax.tree.map(
        lambda node: node.retraced() if renews(node) else node, tree, is_leaf=renews
    )


def trace_once(function: Callable[..., Any], *arguments: Any) -> Traced:
    """A whole step of a program, traced once for each structure within a `Snapshot`."""
    key = (function, float_dtype(), signature_of(arguments))
    return Snapshot.current().once(key, lambda: Traced.of(function, *arguments, custom_rules=False))


def _checked(function: Callable[..., Any], sample: _Sample) -> Traced:
    points, snapshot = sample.points, Snapshot.current()
    try:
        # By default JAX answers x[2] of two coordinates with x[1], and a GPU's matrix product
        # keeps only ten bits.
        with snapshot.held(), check_static_indices(True), jax.default_matmul_precision("highest"):
            trace = Traced.of(
                lambda *arguments: jnp.asarray(function(*arguments)),
                points[0] if points.dtype == bool else points[0].astype(float_dtype()),
                *sample.others,
            )
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise NotTraceable(
            f"JAX cannot trace the {sample.role} {sample.name}: {str(error).splitlines()[0]} Write "
            "it with jax.numpy and jnp.where, or give plain Python functions to minimize with "
            "jit=False."
        ) from error
    except UsageError:
        raise
    except Exception as error:
        raise NotTraceable(
            f"The {sample.role} {sample.name} fails when JAX traces it on shape "
            f"{points.shape[1:]}: {error!r}. If it is plain Python, give it to minimize with "
            "jit=False."
        ) from error
    caches.admit(trace.computation)
    result = Traced(trace.computation, trace.constants, replace(sample), function)
    result._traced_in = snapshot.number, float_dtype()
    return result


def _traced_in(x64: bool, function: Callable[..., Any], sample: _Sample) -> Traced:
    with jax.enable_x64(x64):
        return _checked(function, sample)


def _in_dtype(value: Any, aval: Any) -> Any:
    return value if getattr(value, "dtype", None) == aval.dtype else jnp.asarray(value, aval.dtype)


@jax.jit
@without_deadlocks
def _at_points(function: Traced, points: Array, others: tuple[Any, ...]) -> Array:
    return jax.lax.map(lambda point: function(point, *others), points)

"""A plant's equations, as an observer knows them."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import jax
import numpy as np
from flax import struct
from jax import Array
from jax import numpy as jnp
from jax.tree_util import Partial

from jaxevo.checks import real_numbers, whole_number
from jaxevo.engine.linear import product
from jaxevo.engine.retracing import ignoring_earlier_traces
from jaxevo.engine.sampling import float_dtype
from jaxevo.engine.space import static
from jaxevo.engine.tracing import NotTraceable, Traced, traced
from jaxevo.engine.user_code import holds_user_code
from jaxevo.errors import UsageError
from jaxevo.models.plants import Plant
from jaxevo.models.plants.faults import parameter_names

MOST_STATES = 64


class System(struct.PyTreeNode):
    """x(k+1) = step(x(k), u(k)) and y(k) = measure(x(k)), for single vectors.

    Attributes:
        parameters: Passed by name to whichever of the two functions takes them. New values compile
            nothing, and a design can perturb them.
    """

    parameters: dict[str, Any]
    functions: tuple[Callable[..., Array], ...]
    states: int = static()
    inputs: int = static()
    outputs: int = static()

    @classmethod
    def of(
        cls,
        step: Callable[..., Array],
        measure: Callable[..., Array],
        states: int,
        inputs: int,
        **parameters: Any,
    ) -> Self:
        """From two JAX functions."""
        states = whole_number("states", states, 1, MOST_STATES)
        own = {name: real_numbers(name, value) for name, value in parameters.items()}
        functions = _Equation(step), _Equation(measure)
        system = cls(own, functions, states, whole_number("inputs", inputs, 0), 0)
        x, u = np.zeros(states, np.float32), np.zeros(inputs, np.float32)
        try:
            with ignoring_earlier_traces():
                after, y = jax.eval_shape(lambda x, u: (system.step(x, u), system.measure(x)), x, u)
        except (TypeError, ValueError, jax.errors.JAXTypeError) as error:
            raise UsageError(
                f"step(x, u) and measure(x) must be JAX functions of {states} states and {inputs} "
                f"inputs: {str(error).splitlines()[0]}"
            ) from error
        if after.shape != x.shape:
            raise UsageError(f"step gave {after.size} numbers for {states} states.")
        if not holds_user_code(functions):
            return system.replace(outputs=y.size, functions=tuple(map(Partial, functions)))
        traces = _Traces.of(functions[0], (x, u), own), _Traces.of(functions[1], (x,), own)
        return system.replace(outputs=y.size, functions=traces)

    @classmethod
    def linear(cls, a: Any, b: Any, c: Any) -> Self:
        a, c = (np.atleast_2d(real_numbers(name, m)) for name, m in (("A", a), ("C", c)))
        b = matrix("B", b, len(a))
        return cls.of(_linear_step, _linear_measure, len(a), b.shape[1], a=a, b=b, c=c)

    @classmethod
    def of_plant(cls, plant: Plant) -> Self:
        """For a simulated plant whose state is one vector."""
        first = jax.eval_shape(plant.start, np.zeros((len(plant.ranges), 1), np.float32))
        if not hasattr(first, "shape"):
            raise UsageError(f"The state of {type(plant).__name__} is not one vector.")
        parameters = {name: getattr(plant, name) for name in parameter_names(plant)}
        methods = _Method(plant, "advance"), _Method(plant, "measure")
        return cls.of(*methods, first.shape[0], len(plant.inputs), **parameters)

    def step(self, x: Array, u: Array) -> Array:
        return self.functions[0](x, (u,), self.parameters)

    def measure(self, x: Array) -> Array:
        return self.functions[1](x, (), self.parameters)


@dataclass(frozen=True)
class _Equation:
    """`step` or `measure`, which is passed those of the parameters that it takes."""

    function: Callable[..., Array]

    def __call__(self, x: Array, others: tuple[Array, ...], parameters: dict[str, Any]) -> Array:
        declared = inspect.signature(self.function).parameters
        takes_all = any(p.kind == p.VAR_KEYWORD for p in declared.values())
        taken = {name: v for name, v in parameters.items() if takes_all or name in declared}
        with jax.default_matmul_precision("highest"):
            return jnp.ravel(jnp.asarray(self.function(x, *others, **taken), x.dtype))


class _Traces(struct.PyTreeNode):
    """A user's equation, traced in each precision, since the data decide which is used."""

    by_precision: dict[str, Traced]

    @classmethod
    def of(cls, equation: _Equation, vectors: tuple[Any, ...], parameters: dict[str, Any]) -> Self:
        x, *others = (vector.astype(float) for vector in vectors)
        arguments = (x[None], tuple(others), parameters)
        traces, errors = {}, []
        for x64 in (False, True):
            with jax.enable_x64(x64):
                try:
                    trace = traced(equation, "equation", *arguments, origin=equation.function)
                    traces[float_dtype().name] = trace
                except NotTraceable as error:
                    # A function that fixes its own dtypes may work in only one of the two.
                    errors.append(error)
        if not traces:
            raise errors[0]
        return cls(traces)

    def retraced(self) -> Self:
        trace = self.by_precision.get(float_dtype().name) or next(iter(self.by_precision.values()))
        return self.replace(by_precision={float_dtype().name: trace.retraced()})

    def __call__(self, x: Array, others: tuple[Array, ...], parameters: dict[str, Any]) -> Array:
        trace = self.by_precision.get(float_dtype().name)
        if trace is None:
            (trace,) = self.retraced().by_precision.values()
        return trace(x, others, parameters).astype(x.dtype)


def as_system(given: Any) -> System:
    if not isinstance(given, Plant | System):
        raise UsageError(f"An observer needs a System or a simulated plant, not {given!r}.")
    return System.of_plant(given) if isinstance(given, Plant) else given


def matrix(name: str, value: Any, rows: int) -> np.ndarray:
    """A vector stands for one column."""
    array = np.atleast_1d(real_numbers(name, np.asarray(value)))
    if array.ndim > 2 or len(array) != rows:
        raise UsageError(f"{name} needs {rows} rows, not the shape {array.shape}.")
    return array.reshape(rows, array.size // rows)


def covariance(name: str, value: Any, size: int) -> np.ndarray:
    """From a number, a diagonal or a matrix."""
    array = np.asarray(real_numbers(name, np.asarray(value)))
    if array.shape not in ((), (size,), (size, size)):
        raise UsageError(f"{name} takes a number, {size} numbers or a {size} x {size} matrix.")
    array = array if array.ndim == 2 else array * np.eye(size)
    if not np.allclose(array, array.T) or np.linalg.eigvalsh(array)[0] < -1e-12 * array.max():
        raise UsageError(f"{name} is a covariance, so it must be symmetric and not negative.")
    return array


@dataclass(frozen=True)
class _Method:
    plant: Plant
    name: str

    def __call__(self, *arrays: Array, **parameters: Any) -> Array:
        return getattr(self.plant.replace(**parameters), self.name)(*arrays)


def _linear_step(x: Array, u: Array, a: Array, b: Array) -> Array:
    return product(a, x) + product(b, u) if len(u) else product(a, x)


def _linear_measure(x: Array, c: Array) -> Array:
    return product(c, x)

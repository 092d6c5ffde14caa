"""The functions that a tree's inner nodes may hold."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import jax
from jax import Array
from jax import numpy as jnp

from jaxevo.engine.listing import TRANSCENDENTAL, Listing
from jaxevo.engine.retracing import ignoring_earlier_traces
from jaxevo.errors import UsageError, look_up
from jaxevo.tags import stored_as

SUMS, PRODUCTS = ("+", "-"), ("*", "/")
MOST_FUNCTIONS = 32


@stored_as("Function", "name formula compute")
@dataclass(frozen=True)
class Function:
    """A function of one or two numbers.

    It is known by its `formula`, the arithmetic that `compute` does, so it can be printed,
    exported and stored without its code.

    >>> Function.of(lambda a, b: jnp.maximum(a, b), "larger").arity
    2
    """

    name: str
    formula: Listing
    compute: Callable[..., Array] = field(compare=False, repr=False)

    @classmethod
    def of(cls, compute: Callable[..., Array], name: str | None = None) -> Self:
        """From an elementwise JAX function. Its arguments without defaults are its operands."""
        name = name or getattr(compute, "__name__", "f").strip("<>")
        arguments = inspect.signature(compute).parameters.values()
        arity = sum(a.default is a.empty and a.kind < a.VAR_POSITIONAL for a in arguments)
        if arity not in (1, 2):
            raise UsageError(f"A tree's function takes one or two numbers; {name} takes {arity}.")
        try:
            with ignoring_earlier_traces():
                formula = Listing.of(lambda x: jnp.reshape(compute(*x), 1).astype(x.dtype), arity)
        except (TypeError, jax.errors.JAXTypeError) as error:
            raise UsageError(
                f"The function {name} must give one number, by jax.numpy and without `if`: "
                f"{str(error).splitlines()[0]}"
            ) from error
        if compute in FUNCTIONS.values():
            return cls(name, formula, lambda *x: compute(*x).astype(x[0].dtype))
        # A user's function may read data that change before a program is compiled.
        return cls._of_formula(name, formula)

    @classmethod
    def _of_formula(cls, name: str, formula: Listing) -> Self:
        return cls(name, formula, lambda *x: formula.in_jax(x)[0])

    @property
    def arity(self) -> int:
        return self.formula.arguments

    @property
    def is_costly(self) -> bool:
        return any(line[0] in TRANSCENDENTAL for line in self.formula.lines)

    def __reduce__(self) -> tuple[Any, ...]:
        return function, (self.as_stored(),)

    def as_stored(self) -> Any:
        is_own = self.name not in FUNCTIONS or self != function(self.name)
        return (self.name, *self.formula) if is_own else self.name


def _signed_root(a: Array) -> Array:
    return jnp.sign(a) * jnp.sqrt(jnp.abs(a))


# None is protected by a rule that its printed form lacks. A tree that fails ranks last.
FUNCTIONS: dict[str, Callable[..., Array]] = {
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
    "*": lambda a, b: a * b,
    "/": lambda a, b: a / b,
    "square": lambda a: a * a,
    "sqrt": _signed_root,
    "abs": lambda a: jnp.abs(a),
    "sign": lambda a: jnp.sign(a),
    "exp": lambda a: jnp.exp(a),
    "log": lambda a: jnp.log(jnp.abs(a)),
    "sin": lambda a: jnp.sin(a),
    "cos": lambda a: jnp.cos(a),
    "tanh": lambda a: jnp.tanh(a),
    "min": lambda a, b: jnp.minimum(a, b),
    "max": lambda a, b: jnp.maximum(a, b),
}
_MADE: dict[Any, Function] = {}


def function(given: Any) -> Function:
    """From a name, a JAX function, or what `Function.as_stored` gave."""
    if isinstance(given, Function):
        return given
    if isinstance(given, tuple):
        return Function._of_formula(given[0], Listing.from_stored(given[1:]))
    if callable(given):
        return Function.of(given)
    compute = look_up("function", given, FUNCTIONS)
    if given not in _MADE:
        _MADE[given] = Function.of(compute, given)
    return _MADE[given]


def function_set(given: str | Sequence[Any]) -> tuple[Function, ...]:
    """From a list, or from names with commas between."""
    listed = given.replace(",", " ").split() if isinstance(given, str) else given
    functions = tuple(dict.fromkeys(map(function, listed)))
    if not 0 < len(functions) <= MOST_FUNCTIONS:
        raise UsageError(f"functions must list 1 to {MOST_FUNCTIONS}, not {len(functions)}.")
    return functions

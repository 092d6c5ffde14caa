"""A JAX function as a straight list of operations on single numbers.

That is the form from which formulas and code in other languages are written. Loops and branches
are unrolled, so they must not depend on the arguments.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from jax import numpy as jnp
from jax.extend import core

from jaxevo.engine.cores import in_float64_on_cpu
from jaxevo.engine.jaxprs import CALLS, bind, constants_of
from jaxevo.engine.moves import moved_operands, rearranged
from jaxevo.errors import UsageError, look_up

TRANSCENDENTAL = (
    "atan",
    "cos",
    "cosh",
    "exp",
    "expm1",
    "log",
    "log1p",
    "sin",
    "sinh",
    "tan",
    "tanh",
)
# NumPy's names. Truth values are the numbers 0 and 1.
OPERATIONS: dict[str, int] = {
    **dict.fromkeys((*TRANSCENDENTAL, "abs", "floor", "negative", "sign", "sqrt"), 1),
    **dict.fromkeys(("add", "subtract", "multiply", "divide", "pow", "maximum", "minimum"), 2),
    **dict.fromkeys(("less", "less_equal", "equal", "not_equal"), 2),
    "where": 3,
}
_RENAMED = {
    "neg": "negative",
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "add_any": "add",
    "max": "maximum",
    "min": "minimum",
    "and": "minimum",
    "or": "maximum",
    "lt": "less",
    "le": "less_equal",
    "eq": "equal",
    "ne": "not_equal",
}
_REWRITTEN: dict[str, Callable[..., Any]] = {
    "gt": lambda do, a, b: do("less", b, a),
    "ge": lambda do, a, b: do("less_equal", b, a),
    "not": lambda do, a: do("subtract", 1.0, a),
    "square": lambda do, a: do("multiply", a, a),
    "rsqrt": lambda do, a: do("divide", 1.0, do("sqrt", a)),
    "logistic": lambda do, a: do("divide", 1.0, do("add", 1.0, do("exp", do("negative", a)))),
    "select_n": lambda do, test, otherwise, then: do("where", test, then, otherwise),
    "clamp": lambda do, low, a, high: do("minimum", do("maximum", a, low), high),
    "convert_element_type": lambda do, a: a,
    "stop_gradient": lambda do, a: a,
}
_IGNORED = {"add": (0, 0), "subtract": (None, 0), "multiply": (1, 1), "divide": (None, 1)}

# A float is a constant. An int counts through the arguments and then the lines.
Operand = int | float


class Listing(NamedTuple):
    """Lines of an operation's name and its operands, and the operands that are the results."""

    arguments: int
    lines: tuple[tuple[Any, ...], ...]
    results: tuple[Operand, ...]

    @classmethod
    def of(cls, function: Callable[[Array], Array], arguments: int) -> "Listing":
        """For a function from a vector to a vector.

        >>> Listing.of(lambda x: 2 * x[:1] + 0 * x[1:], 2)
        Listing(arguments=2, lines=(('multiply', 2.0, 0),), results=(2,))
        """
        with in_float64_on_cpu(), jax.ensure_compile_time_eval():
            recorder = _Recorder(arguments)
            traced = jax.make_jaxpr(function)(np.zeros(arguments))
            (results,) = recorder.follow(traced, [np.arange(arguments).astype(object)])
        return cls(arguments, tuple(recorder.lines), tuple(_operands(results)))._needed()

    @classmethod
    def from_stored(cls, stored: Sequence[Any]) -> "Listing":
        listing = cls(*stored)
        for place, (name, *operands) in enumerate(listing.lines, listing.arguments):
            is_known = [isinstance(o, float) or 0 <= o < place for o in operands]
            if is_known != [True] * look_up("operation", name, OPERATIONS):
                raise ValueError("one of its formulas is malformed")
        return listing

    def follow(
        self,
        arguments: Sequence[Any],
        operation: Callable[..., Any],
        constant: Callable[[float], Any] = float,
    ) -> list[Any]:
        """The results, where `operation(name, *operands)` carries out a line."""
        values = list(arguments)

        def read(operand: Operand) -> Any:
            return constant(operand) if isinstance(operand, float) else values[operand]

        for name, *operands in self.lines:
            values.append(operation(name, *map(read, operands)))
        return list(map(read, self.results))

    def in_jax(self, arguments: Sequence[Array]) -> list[Array]:
        like = arguments[0]
        return self.follow(
            arguments,
            lambda name, *operands: getattr(jnp, name)(*operands).astype(like.dtype),
            functools.partial(jnp.full_like, like),
        )

    def _needed(self) -> "Listing":
        needed = {o for o in self.results if isinstance(o, int)}
        for place, line in reversed(list(enumerate(self.lines, self.arguments))):
            if place in needed:
                needed |= {o for o in line[1:] if isinstance(o, int)}
        kept = sorted(needed | set(range(self.arguments)))
        places = {old: new for new, old in enumerate(kept)}

        def renumbered(items: Sequence[Any]) -> tuple[Any, ...]:
            return tuple(places[o] if isinstance(o, int) else o for o in items)

        lines = (renumbered(self.lines[old - self.arguments]) for old in kept[self.arguments :])
        return Listing(self.arguments, tuple(lines), renumbered(self.results))


def _operands(array: Any) -> np.ndarray:
    array = np.asarray(array)
    return array if array.dtype == object else array.astype(float).astype(object)


class _Recorder:
    """Walks a jaxpr. Arrays of objects hold operands; any other array is a constant."""

    def __init__(self, arguments: int) -> None:
        self.arguments, self.lines, self._places = arguments, list[Any](), dict[str, int]()

    def follow(self, closed: Any, arguments: Sequence[Any]) -> list[Any]:
        jaxpr = getattr(closed, "jaxpr", closed)
        known = dict(zip(jaxpr.invars, arguments, strict=True))
        known |= dict(zip(jaxpr.constvars, constants_of(closed), strict=True))

        def read(var: Any) -> np.ndarray:
            if isinstance(var, core.Literal):
                return np.asarray(var.val, var.aval.dtype)  # type: ignore[attr-defined]
            return np.asarray(known[var])

        for step in jaxpr.eqns:
            results = self._step(step, list(map(read, step.invars)))
            known.update(zip(step.outvars, results, strict=True))
        return list(map(read, jaxpr.outvars))

    def _step(self, step: Any, inputs: list[np.ndarray]) -> list[Any]:
        name, params = step.primitive.name, step.params
        if name in CALLS:
            return self.follow(params[CALLS[name]], inputs)
        if all(array.dtype != object for array in inputs):
            return bind(step, *inputs)
        if name == "cond" and inputs[0].dtype != object:
            return self.follow(params["branches"][inputs[0]], inputs[1:])
        if name == "while":
            return self._loop(params, inputs)
        moved = moved_operands(step)
        if moved and all(a.dtype != object for i, a in enumerate(inputs) if i not in moved):
            operands = [_operands(a) if i in moved else a for i, a in enumerate(inputs)]
            try:
                return rearranged(step, operands)
            except IndexError as error:
                raise UsageError(f"A {name} cannot be written as a formula if {error}.") from error
        if name == "reduce_sum":
            add = np.frompyfunc(functools.partial(self._line, "add"), 2, 1, identity=0.0)
            return [np.asarray(add.reduce(inputs[0], tuple(params["axes"])), object)]
        if name == "integer_pow":
            name, inputs = "pow", [*inputs, np.array(params["y"])]
        operation, name = _REWRITTEN.get(name), _RENAMED.get(name, name)
        is_rounding = np.issubdtype(params.get("new_dtype", float), np.integer)
        if not (operation or name in OPERATIONS) or is_rounding:
            raise UsageError(f"JAX's operation {name} cannot be written as a formula.")
        one = (
            functools.partial(operation, self._line)
            if operation
            else functools.partial(self._line, name)
        )
        return [np.asarray(np.frompyfunc(one, len(inputs), 1)(*map(_operands, inputs)), object)]

    def _loop(self, params: dict[str, Any], inputs: list[np.ndarray]) -> list[Any]:
        first, second = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
        carry = inputs[second:]
        while True:
            (goes_on,) = self.follow(params["cond_jaxpr"], inputs[:first] + carry)
            if goes_on.dtype == object:
                raise UsageError("A loop whose length varies cannot be written as a formula.")
            if not goes_on:
                return carry
            carry = self.follow(params["body_jaxpr"], inputs[first:second] + carry)

    def _line(self, name: str, *operands: Operand) -> Operand:
        constants = [o if isinstance(o, float) else None for o in operands]
        if None not in constants:
            with np.errstate(all="ignore"):
                return float(getattr(np, name)(*constants))
        if name == "where" and constants[0] is not None:
            return operands[1 if constants[0] else 2]
        # A weight of zero is an absent one.
        if name == "multiply" and 0 in constants:
            return 0.0
        for side, ignored in enumerate(_IGNORED.get(name, ())):
            if ignored is not None and constants[side] == ignored:
                return operands[1 - side]
        # By its text, since 1 and 1.0 are equal as keys.
        if (key := repr(line := (name, *operands))) not in self._places:
            self._places[key] = self.arguments + len(self.lines)
            self.lines.append(line)
        return self._places[key]

"""Whole numbers that Python computes exactly, and that overflow as arguments of a JAX program."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from jax.extend import core

from jaxevo.engine.tracing import Traced

# JAX takes a power by squaring, and so makes huge numbers that it then discards.
_MOST_BITS = 10_000
_OPERATIONS: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "and": operator.and_,
    "convert_element_type": int,
    "shift_left": lambda number, places: number << min(max(places, 0), _MOST_BITS),
    "_where": lambda condition, first, second: first if condition else second,
}
# These go wrong as soon as an operand has overflowed; the others only if their result has.
_ON_FITTING: dict[str, Callable[..., int]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "abs": abs,
    "shift_right_logical": lambda number, places: number >> max(places, 0),
}


def overflows(function: Traced, settings: Mapping[str, Any]) -> bool:
    """Whether a whole number among `settings`, or one computed from those alone, does not fit.

    `settings` is the function's last argument, with the values that the user gave.
    """
    jaxpr = function.computation.jaxpr
    inputs = jaxpr.invars[len(jaxpr.invars) - len(settings) :]
    exact = {
        variable: int(settings[name])
        for variable, name in zip(inputs, sorted(settings), strict=True)
        if isinstance(settings[name], int | np.int64) and _is_whole(variable)
    }
    if not exact:
        return False
    for step in jaxpr.eqns:
        name = step.params["name"] if step.primitive.name == "jit" else step.primitive.name
        operands = [_value(variable, exact) for variable in step.invars]
        is_known = None not in operands and len(step.outvars) == 1 and _is_whole(step.outvars[0])
        if is_known and name == "integer_pow":
            result = pow(operands[0] or 0, min(step.params["y"], _MOST_BITS))
        elif is_known and name in _OPERATIONS:
            result = _OPERATIONS[name](*operands)
        elif name == "mul":
            # Part of a power whose exponent is not known, which may discard this factor.
            continue
        elif not all(map(_fits, operands, step.invars)):
            return True
        elif is_known and name in _ON_FITTING:
            result = _ON_FITTING[name](*operands)
        else:
            continue
        if result.bit_length() > _MOST_BITS:
            return True
        output = step.outvars[0]
        exact[output] = bool(result) if output.aval.dtype == bool else result
    return not all(_fits(_value(variable, exact), variable) for variable in jaxpr.outvars)


def _value(variable: Any, exact: dict[Any, int]) -> int | None:
    if isinstance(variable, core.Literal):
        return int(variable.val) if _is_whole(variable) else None
    return exact.get(variable)


def _is_whole(variable: Any) -> bool:
    return variable.aval.shape == () and variable.aval.dtype in (np.int32, np.int64, np.bool_)


def _fits(number: int | None, variable: Any) -> bool:
    if number is None or variable.aval.dtype == bool:
        return True
    limits = np.iinfo(variable.aval.dtype)
    return limits.min <= number <= limits.max

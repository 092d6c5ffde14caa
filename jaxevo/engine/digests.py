"""A digest of what a jaxpr computes.

Each value is known by its operation and its operands. Names, the order of independent steps, the
nesting of calls and the way that JAX prints a jaxpr play no part.
"""

import enum
import functools
import hashlib
import inspect
import sys
import types
from collections.abc import Sequence
from typing import Any, cast

import jax
import numpy as np
from jax.extend import core

from jaxevo.engine.jaxprs import CALLS, JAXPRS, constants_of, is_key
from jaxevo.engine.user_code import package_of

# The shapes of a scan's body already say this, in words that do not change with JAX's version.
_IMPLIED = {"scan": ("num_consts", "num_carry", "ft_in", "ft_out")}
_LIBRARIES = {"jaxevo", "jax", "jaxlib", "numpy", "scipy", *sys.stdlib_module_names}
_PLAIN = (str, bytes, int, float, complex, np.dtype, type, types.NoneType)


class Digester:
    """Digests jaxprs, and gathers in `callbacks` the Python objects that their steps call."""

    def __init__(self) -> None:
        self.callbacks: list[Any] = []

    def digest(self, jaxpr: Any, leading: Sequence[str] = ()) -> str:
        """`leading` are the digests of the first inputs; the others are known by their places."""
        variables = getattr(jaxpr, "jaxpr", jaxpr).invars[len(leading) :]
        inputs = [f"{i} {var.aval.dtype} {var.aval.shape}" for i, var in enumerate(variables)]
        effects: list[str] = []
        results = self._results(jaxpr, [*leading, *inputs], effects)
        return digest_of(inputs, results, effects)

    def _results(self, closed: Any, inputs: list[str], effects: list[str]) -> list[str]:
        jaxpr = getattr(closed, "jaxpr", closed)
        known = dict(zip(jaxpr.invars, inputs, strict=True))
        known.update(zip(jaxpr.constvars, map(array_digest, constants_of(closed)), strict=True))

        def read(var: Any) -> str:
            if isinstance(var, core.Literal):
                return array_digest(np.asarray(var.val, cast(Any, var.aval).dtype))
            return known[var]

        for step in jaxpr.eqns:
            name = step.primitive.name
            operands = [read(var) for var in step.invars]
            # The derivative of a custom call is a jaxpr of its own; see `hoisting`.
            if name in CALLS:
                results = self._results(step.params[CALLS[name]], operands, effects)
            elif name == "debug_callback":
                # It gives no result, so the state of a log that it writes to is no edit.
                self.callbacks.append(step.params["callback"])
                results = []
            else:
                whole = digest_of(name, operands, self._parameters(step))
                results = [f"{whole} {i}" for i in range(len(step.outvars))]
                if step.effects:
                    effects.append(whole)
            known.update(zip(step.outvars, results, strict=True))
        return [read(var) for var in jaxpr.outvars]

    def _parameters(self, step: Any) -> list[Any]:
        """New versions of JAX add parameters that are None unless they are used."""
        implied = _IMPLIED.get(step.primitive.name, ())
        return [
            (name, self._parameter(value))
            for name, value in sorted(step.params.items())
            if value is not None and name not in implied
        ]

    def _parameter(self, value: Any) -> Any:
        if isinstance(value, enum.Enum):
            return value.name
        if isinstance(value, np.ndarray | np.generic | jax.Array):
            return array_digest(value)
        if isinstance(value, _PLAIN):
            return str(value)
        if isinstance(value, tuple | list):
            return [self._parameter(part) for part in value]
        if isinstance(value, JAXPRS):
            return self.digest(value)
        # JAX wraps a callback, and a batching rule, in a new object for each trace.
        value = getattr(value, "callback_func", getattr(value, "rule", value))
        if not callable(value) and " at 0x" not in (text := repr(value)):
            return text
        self.callbacks.append(value)
        return _python_digest(value, set())


def digest_of(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def array_digest(array: Any) -> str:
    numbers = np.asarray(jax.random.key_data(array) if is_key(array) else array)
    content = hashlib.sha256(numbers.tobytes()).hexdigest()[:32]
    return f"{numbers.dtype.name} {numbers.shape} {content}"


def _python_digest(thing: Any, seen: set[int]) -> Any:
    """A callback's code, and the data and the user's functions that this code names."""
    if isinstance(thing, np.ndarray | np.generic | jax.Array):
        return array_digest(thing)
    if isinstance(thing, _PLAIN):
        return str(thing)
    if isinstance(thing, frozenset | set):
        return sorted(map(str, thing))
    if isinstance(thing, tuple):
        return [_python_digest(part, seen) for part in thing]
    if id(thing) in seen:
        return None
    seen.add(id(thing))
    return [_python_digest(part, seen) for part in _python_parts(thing)]


def _python_parts(thing: Any) -> list[Any]:
    if isinstance(thing, list):
        return thing
    if isinstance(thing, dict):
        return list(thing.items())
    if isinstance(thing, functools.partial):
        return [thing.func, thing.args, thing.keywords]
    if inspect.ismethod(thing):
        return [thing.__func__, thing.__self__]
    if inspect.iscode(thing):
        return [thing.co_code, thing.co_names, thing.co_consts]
    if inspect.ismodule(thing) or package_of(thing) in _LIBRARIES:
        return [getattr(thing, "__name__", type(thing).__name__)]
    if inspect.isfunction(thing):
        variables = inspect.getclosurevars(thing)
        return [thing.__code__, thing.__defaults__, variables.nonlocals, variables.globals]
    methods = [value for value in vars(type(thing)).values() if inspect.isfunction(value)]
    return [*methods, getattr(thing, "__dict__", None)]

"""A jaxpr for one lane as the text of a kernel. Arrays are unrolled; loops and branches stay."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jax.extend import core

from jaxevo.engine.jaxprs import CALLS, bind, constants_of, scan_counts
from jaxevo.engine.kernels.expressions import Inexpressible, c_type, expression
from jaxevo.engine.kernels.source import InMemory, Source, Value, elements
from jaxevo.engine.moves import moved_operands, rearranged

_REDUCTIONS = {
    "reduce_sum": "add",
    "reduce_prod": "mul",
    "reduce_max": "max",
    "reduce_min": "min",
    "reduce_and": "and",
    "reduce_or": "or",
}

# Groups are the axes of `vmap`. An input may be the same for several, so a table gives its block.
_TEMPLATE = """KERNEL (const int *sizes, const int *blocks, {parameters}) {{
const long long lanes = sizes[0], groups = sizes[1], thread = THREAD;
if (thread >= groups * lanes) return;
const long long group = (unsigned)thread / (unsigned)lanes, lane = thread - group * lanes;
{pointers}
{body}
}}
"""


class Kernel(NamedTuple):
    """The text, and what it writes.

    Attributes:
        buffers: The shape and dtype, for one lane, of each array that follows the inputs.
        results: For each result, which of the buffers holds it.
    """

    text: str
    buffers: list[tuple[tuple[int, ...], Any]]
    results: list[int]


def translate(jaxpr: Any, constants: Sequence[np.ndarray | None]) -> Kernel:
    """The kernel for `jaxpr`. Its inputs are the constants that are None, then the arguments.

    All lanes share the former. The arguments and the buffers have the lanes on their last axis.

    Raises:
        Inexpressible: With the first thing that has no form in C here.
    """
    translator = _Translator()
    constant_values = [
        translator.new_input(var.aval, has_lanes=False) if constant is None else constant
        for var, constant in zip(jaxpr.constvars, constants, strict=True)
    ]
    arguments = [translator.new_input(var.aval, has_lanes=True) for var in jaxpr.invars]
    results = translator.follow(jaxpr, arguments, constant_values)
    places = [
        translator.store(value, var.aval) for value, var in zip(results, jaxpr.outvars, strict=True)
    ]
    text = _TEMPLATE.format(
        parameters=", ".join(translator.parameters),
        pointers="\n".join(translator.pointers),
        body=translator.source.text(),
    )
    return Kernel(text, [(aval.shape, aval.dtype) for aval, _ in translator.buffers], places)


class _Translator:
    def __init__(self) -> None:
        self.source = Source()
        self.parameters: list[str] = []
        self.pointers: list[str] = []
        self.buffers: list[tuple[Any, InMemory]] = []

    def new_input(self, aval: Any, has_lanes: bool) -> Value:
        if not aval.size:
            return np.zeros(aval.shape, aval.dtype)
        block = f"blocks[{len(self.parameters)} * groups + group]"
        return self._parameter("const ", aval, block, has_lanes)

    def _new_buffer(self, aval: Any) -> InMemory:
        buffer = self._parameter("", aval, "group", has_lanes=True)
        self.buffers.append((aval, buffer))
        return buffer

    def _parameter(self, qualifier: str, aval: Any, block: str, has_lanes: bool) -> InMemory:
        if aval.size >= 2**31:
            raise Inexpressible("an array too long for an int to index")
        name = self.source.new_name("memory")
        self.parameters.append(f"{qualifier}{c_type(aval.dtype)} *__restrict__ {name}")
        within = " * lanes + lane" if has_lanes else ""
        self.pointers.append(f"{name} += {block} * {aval.size}LL{within};" if aval.size else "")
        return InMemory.whole(name, aval.shape, "lanes" if has_lanes else "1")

    def store(self, value: Value, aval: Any) -> int:
        """The number of a buffer that holds `value`. What a scan has written needs no copy."""
        for number, (_, buffer) in enumerate(self.buffers):
            if value is buffer:
                return number
        self.source.assign(elements(self._new_buffer(aval)), value)
        return len(self.buffers) - 1

    def follow(self, closed: Any, arguments: Sequence[Value], constants: Any = None) -> list[Value]:
        jaxpr = getattr(closed, "jaxpr", closed)
        if constants is None:
            constants = [np.asarray(constant) for constant in constants_of(closed)]
        known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *arguments], strict=True))

        def read(var: Any) -> Value:
            if isinstance(var, core.Literal):
                return np.asarray(var.val, var.aval.dtype)  # type: ignore[attr-defined]
            return known[var]

        for step in jaxpr.eqns:
            results = self._step(step, [read(var) for var in step.invars])
            known.update(zip(step.outvars, results, strict=True))
        return [read(var) for var in jaxpr.outvars]

    def _step(self, step: Any, operands: list[Any]) -> Sequence[Value]:
        name = step.primitive.name
        if step.effects:
            raise Inexpressible(f"the side effects of {name}")
        for var in step.outvars:
            c_type(var.aval.dtype)
        if name in CALLS:
            return self.follow(step.params[CALLS[name]], operands)
        if name in ("optimization_barrier", "reshard"):
            return operands
        if moved_operands(step):
            return self._move(step, operands)
        if all(isinstance(operand, np.ndarray) for operand in operands):
            return [np.asarray(result) for result in bind(step, *operands)]
        if control := {"scan": self._scan, "while": self._while, "cond": self._cond}.get(name):
            return control(step, operands)
        return [self.source.in_registers(self._arithmetic(step, list(map(elements, operands))))]

    def _arithmetic(self, step: Any, operands: list[np.ndarray]) -> np.ndarray:
        name = step.primitive.name
        dtype = step.invars[0].aval.dtype
        result_dtype = step.outvars[0].aval.dtype
        if name in _REDUCTIONS:
            return self._reduce(_REDUCTIONS[name], dtype, operands[0], step.params["axes"])
        if name == "dot_general":
            return self._product(step, *operands)
        if name == "clamp":
            low, value, high = operands
            return self._apply("min", dtype, self._apply("max", dtype, value, low), high)
        form = expression(name, dtype, step.params)
        return self.source.computed(result_dtype, form, *operands)

    def _apply(self, name: str, dtype: Any, *operands: Any) -> np.ndarray:
        return self.source.computed(dtype, expression(name, dtype, {}), *operands)

    def _reduce(self, name: str, dtype: Any, array: np.ndarray, axes: Sequence[int]) -> np.ndarray:
        array = np.moveaxis(array, axes, range(len(axes)))
        kept_shape = array.shape[len(axes) :]
        terms = [array[(*index, ...)] for index in np.ndindex(array.shape[: len(axes)])]
        if terms:
            return functools.reduce(functools.partial(self._apply, name, dtype), terms)
        return elements(np.full(kept_shape, name in ("mul", "and"), dtype))

    def _product(self, step: Any, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        dtype = step.outvars[0].aval.dtype
        if any(var.aval.dtype != dtype for var in step.invars):
            raise Inexpressible("a product of matrices of different types")
        summed, batch = step.params["dimension_numbers"]
        shared = len(summed[0]) + len(batch[0])
        left = np.moveaxis(left, [*summed[0], *batch[0]], range(shared))
        right = np.moveaxis(right, [*summed[1], *batch[1]], range(shared))
        as_rows = left.reshape(*left.shape, *[1] * (right.ndim - shared))
        as_columns = np.expand_dims(right, tuple(range(shared, left.ndim)))
        products = self._apply("mul", dtype, as_rows, as_columns)
        return self._reduce("add", dtype, products, range(len(summed[0])))

    def _move(self, step: Any, operands: list[Any]) -> Sequence[Value]:
        name = step.primitive.name
        moved = moved_operands(step)
        if any(not isinstance(o, np.ndarray) for i, o in enumerate(operands) if i not in moved):
            if name == "dynamic_slice":
                return [self._dynamic_slice(step, operands[0], operands[1:])]
            if name == "dynamic_update_slice":
                return [self._dynamic_update(step, operands[0], operands[1], operands[2:])]
            raise Inexpressible(f"{name} by indices that vary")
        try:
            if all(isinstance(operand, np.ndarray) for operand in operands):
                return rearranged(step, operands)
            if len(moved) == 1 and isinstance(array := operands[0], InMemory):
                places = rearranged(step, [array.places, *operands[1:]])
                return [dataclasses.replace(array, places=part) for part in places]
            operands = [elements(o) if i in moved else o for i, o in enumerate(operands)]
            return [self.source.in_registers(part) for part in rearranged(step, operands)]
        except IndexError as error:
            raise Inexpressible(f"{name} where {error}") from error

    def _start(self, index: Value, last: int) -> str:
        """A slice's start, which JAX moves so that the slice lies within the array."""
        start = elements(index).item()
        return self.source.define("int32", f"{start} < 0 ? 0 : {start} > {last} ? {last} : {start}")

    def _dynamic_slice(self, step: Any, array: Value, starts: Sequence[Value]) -> InMemory:
        aval = step.invars[0].aval
        part = self.source.in_memory(array, aval.dtype)
        for axis, size in enumerate(step.params["slice_sizes"]):
            if size < aval.shape[axis]:
                start = self._start(starts[axis], aval.shape[axis] - size)
                part = self._window(part, axis, start, size)
        return part

    def _window(self, array: InMemory, axis: int, start: str, size: int) -> InMemory:
        strides = np.diff(array.places, axis=axis)
        stride = strides.flat[0] if strides.size else 0
        if (strides != stride).any():
            raise Inexpressible("a varying index into an array that was shuffled")
        offset = self.source.define("int32", f"{array.offset} + {start} * {stride}")
        return InMemory(array.pointer, array.places.take(range(size), axis), array.pitch, offset)

    def _dynamic_update(
        self, step: Any, array: Value, update: Value, starts: Sequence[Value]
    ) -> Value:
        old = elements(array)
        new = elements(update)
        room = np.subtract(old.shape, new.shape)
        clamped = [self._start(start, last) for start, last in zip(starts, room, strict=True)]
        result = old.copy()
        for corner in np.ndindex(*(room + 1)):
            is_here = " && ".join(f"{a} == {b}" for a, b in zip(clamped, corner, strict=True))
            window = tuple(map(slice, corner, np.add(corner, new.shape)))
            choice = f"{is_here} ? {{0}} : {{1}}".format
            dtype = step.outvars[0].aval.dtype
            result[window] = self.source.computed(dtype, choice, new, result[window])
        return self.source.in_registers(result)

    def _copies(self, values: Sequence[Value], variables: Sequence[Any]) -> list[np.ndarray]:
        return [
            self.source.computed(var.aval.dtype, str, elements(value))
            for value, var in zip(values, variables, strict=False)
        ]

    def _overwrite(self, names: list[np.ndarray], values: Sequence[Value], variables: Any) -> None:
        # By way of copies, since a new value may be the old one of another name.
        for target, copy in zip(names, self._copies(values, variables), strict=True):
            self.source.assign(target, self.source.in_registers(copy))

    def _current(self, names: list[np.ndarray]) -> list[Value]:
        return [self.source.in_registers(array) for array in names]

    def _while(self, step: Any, operands: list[Value]) -> list[Value]:
        params = step.params
        body_start = params["cond_nconsts"]
        carry_start = body_start + params["body_nconsts"]
        carry = self._copies(operands[carry_start:], step.outvars)
        with self.source.block("for (;;)"):
            current = self._current(carry)
            (goes_on,) = self.follow(params["cond_jaxpr"], operands[:body_start] + current)
            if elements(goes_on).size != 1:
                raise Inexpressible("a loop under vmap whose length varies")
            self.source.add(f"if (!{elements(goes_on).item()}) break;")
            results = self.follow(params["body_jaxpr"], operands[body_start:carry_start] + current)
            self._overwrite(carry, results, step.outvars)
        return self._current(carry)

    def _scan(self, step: Any, operands: list[Value]) -> list[Value]:
        body = step.params["jaxpr"]
        length = step.params["length"]
        carry_start, carried = scan_counts(step)
        scanned_start = carry_start + carried
        if not length:
            raise Inexpressible("a scan without steps")

        carry = self._copies(operands[carry_start:scanned_start], step.outvars)
        scanned = [
            self.source.in_memory(operands[i], step.invars[i].aval.dtype)
            for i in range(scanned_start, len(operands))
        ]
        stacked = [self._new_buffer(var.aval) for var in step.outvars[carried:]]
        turn = self.source.new_name("turn")
        with self.source.block(f"for (int {turn} = 0; {turn} < {length}; {turn}++)"):
            index = f"({length - 1} - {turn})" if step.params["reverse"] else turn
            rows = [self._row(array, index) for array in scanned]
            results = self.follow(body, [*operands[:carry_start], *self._current(carry), *rows])
            for buffer, result in zip(stacked, results[carried:], strict=True):
                self.source.assign(elements(self._row(buffer, index)), result)
            self._overwrite(carry, results[:carried], step.outvars)
        return [*self._current(carry), *stacked]

    def _row(self, array: InMemory, index: str) -> InMemory:
        window = self._window(array, 0, index, 1)
        return dataclasses.replace(window, places=window.places.squeeze(0))

    def _cond(self, step: Any, operands: list[Value]) -> list[Value]:
        index, *arguments = operands
        branches = step.params["branches"]
        if isinstance(index, np.ndarray):
            return self.follow(branches[index], arguments)
        zeros = [np.zeros(var.aval.shape, var.aval.dtype) for var in step.outvars]
        results = self._copies(zeros, step.outvars)
        chosen = self._start(index, len(branches) - 1)
        for number, branch in enumerate(branches):
            with self.source.block(f"if ({chosen} == {number})"):
                for target, value in zip(results, self.follow(branch, arguments), strict=True):
                    self.source.assign(target, value)
        return self._current(results)

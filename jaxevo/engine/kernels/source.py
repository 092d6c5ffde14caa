"""The statements of a kernel, and the arrays of one thread that they compute."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jaxevo.engine.kernels.expressions import Inexpressible, c_type, literal

# Past this, compiling takes many seconds, and one thread is slower than XLA's many launches.
MOST_STATEMENTS = 20_000


@dataclass(frozen=True)
class InMemory:
    """An array that is read where it lies, so that its length costs no statements.

    Attributes:
        pointer: The name of the C array.
        places: Where in it each element lies, past `offset`.
        pitch: The distance from one place to the next.
    """

    pointer: str
    places: np.ndarray
    pitch: str = "1"
    offset: str = "0"

    @classmethod
    def whole(cls, pointer: str, shape: Sequence[int], pitch: str = "1") -> "InMemory":
        return cls(pointer, np.arange(np.prod(shape, dtype=int)).reshape(shape), pitch)


@dataclass
class InRegisters:
    """An array with a C expression for each element.

    Attributes:
        declarations: Statements that stand right after the array is complete.
    """

    elements: np.ndarray
    declarations: list[str] = field(default_factory=list)
    copy_in_memory: InMemory | None = None


# A NumPy array is a constant.
Value = np.ndarray | InMemory | InRegisters


class Source:
    """The body of a kernel, as it is written."""

    def __init__(self) -> None:
        self._constants: list[str] = []
        self._lines: list[str | list[str]] = [self._constants]
        self._names = 0

    def text(self) -> str:
        parts = ([part] if isinstance(part, str) else part for part in self._lines)
        return "\n".join(line for part in parts for line in part)

    def new_name(self, prefix: str = "v") -> str:
        self._names += 1
        _check_size(self._names)
        return f"{prefix}{self._names}"

    def add(self, statement: str) -> None:
        self._lines.append(statement)

    @contextlib.contextmanager
    def block(self, head: str) -> Iterator[None]:
        self.add(f"{head} {{")
        yield
        self.add("}")

    def define(self, dtype: Any, expression: str) -> str:
        """The name of a new variable with that value."""
        name = self.new_name()
        self.add(f"{c_type(dtype)} {name} = {expression};")
        return name

    def computed(self, dtype: Any, expression: Callable[..., str], *operands: Any) -> np.ndarray:
        """New variables for `expression` of each element of the `operands`, which broadcast."""

        def define(*elements: str) -> str:
            return self.define(dtype, expression(*elements))

        return _for_each(define, *operands)

    def assign(self, targets: np.ndarray, value: Value) -> None:
        for target, element in zip(targets.flat, elements(value).flat, strict=True):
            self.add(f"{target} = {element};")

    def in_registers(self, names: np.ndarray) -> InRegisters:
        value = InRegisters(names)
        self._lines.append(value.declarations)
        return value

    def in_memory(self, value: Value, dtype: Any) -> InMemory:
        """`value` in a form that can be indexed by a variable."""
        if isinstance(value, InMemory):
            return value
        if isinstance(value, np.ndarray):
            return self._declare(value, dtype, self._constants)
        # Where the array was made, not where it is used, which may be inside a loop.
        if value.copy_in_memory is None:
            value.copy_in_memory = self._declare(value, dtype, value.declarations)
        return value.copy_in_memory

    def _declare(self, value: Value, dtype: Any, lines: list[str]) -> InMemory:
        name = self.new_name("array")
        listed = elements(value)
        lines.append(f"const {c_type(dtype)} {name}[] = {{{', '.join(listed.flat) or 0}}};")
        return InMemory.whole(name, listed.shape)


def elements(value: Value) -> np.ndarray:
    """A C expression for each element."""
    if isinstance(value, InRegisters):
        return value.elements
    if isinstance(value, np.ndarray):
        return _for_each(lambda number: literal(value.dtype.type(number)), value)
    return _for_each(
        lambda place: f"{value.pointer}[({value.offset} + {place}) * {value.pitch}]", value.places
    )


def _for_each(function: Callable[..., str], *arrays: np.ndarray) -> np.ndarray:
    _check_size(np.broadcast(*arrays).size)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def _check_size(statements: int) -> None:
    if statements > MOST_STATEMENTS:
        raise Inexpressible(f"more than {MOST_STATEMENTS:,} operations")

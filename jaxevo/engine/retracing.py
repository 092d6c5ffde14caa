"""Keeping JAX from answering with what it saw earlier, while it traces a user's function.

JAX remembers the trace of a jitted helper or a loop's body by that function's identity. It also
remembers its converted copy of a NumPy array by the array's identity, across changes in place and
changes of precision. It has a switch for the first and none for the second.
"""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import jax
import numpy as np
from jax._src import dtypes

_trace_number = jax.make_user_context(None)
_views: ContextVar[dict[int, Any] | None] = ContextVar("views", default=None)


@contextmanager
def ignoring_earlier_traces(number: int | None = None) -> Iterator[None]:
    """Reads all of a user's code and data anew. Contexts with one `number` share their traces."""
    _convert_through_views()
    token = _views.set({})
    try:
        with _trace_number(object() if number is None else number):
            yield
    finally:
        _views.reset(token)


@functools.cache
def _convert_through_views() -> None:
    """A view has an identity of its own. Outside the context above, nothing changes."""
    convert = dtypes.canonicalize_value

    def convert_view(value: Any) -> Any:
        if isinstance(value, np.ndarray) and (views := _views.get()) is not None:
            # Holding the array keeps its id from being used again.
            value = views.setdefault(id(value), (value, _view_of(value)))[1]
        return convert(value)

    dtypes.canonicalize_value = convert_view


def _view_of(array: np.ndarray) -> np.ndarray:
    # JAX's own subclass is converted already, and carries a type that a view could lose.
    return array if hasattr(array, "aval") else array.view()

"""Telling a user's code, which may change between two calls, from this package's."""

import dataclasses
import functools
import inspect
from typing import Any

import jax
import numpy as np

_DATA = (str, int, float, np.ndarray, np.generic, jax.Array, jax.ShapeDtypeStruct, type(None))


def package_of(thing: Any) -> str:
    """The top-level package that defines a function, or an object's class."""
    owner = thing if inspect.isfunction(thing) else type(thing)
    return str(owner.__module__).partition(".")[0]


def holds_user_code(thing: Any) -> bool:
    """Whether `thing` holds a function or a class from elsewhere, other than inside a `Traced`."""
    if isinstance(thing, _DATA):
        return False
    if isinstance(thing, functools.partial):
        parts = [thing.func, thing.args, thing.keywords]
    elif inspect.ismethod(thing):
        parts = [thing.__func__, thing.__self__]
    elif type(thing) is dict:
        parts = list(thing.values())
    elif package_of(thing) != "jaxevo" and type(thing) not in (list, tuple):
        return True
    elif dataclasses.is_dataclass(thing):
        parts = [getattr(thing, field.name) for field in dataclasses.fields(thing)]
    else:
        parts = list(thing) if isinstance(thing, list | tuple) else []
    return any(map(holds_user_code, parts))

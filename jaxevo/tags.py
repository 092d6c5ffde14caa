"""The names by which stored files, and the seeds of runs, know a class."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import TypeVar

C = TypeVar("C", bound=type)

_TAGS: dict[type, tuple[str, frozenset[str]]] = {}


def stored_as(tag: str, fields: str = "") -> Callable[[C], C]:
    """Lets a dataclass be renamed, or gain a field with a default, and keep its seeds and files.

    Args:
        tag: Its name when it was first stored. Never change it.
        fields: The fields that it declared then, with spaces between. Never add to them.
    """

    def register(cls: C) -> C:
        _TAGS[cls] = tag, frozenset(fields.split())
        return cls

    return register


def tag_of(cls: type) -> str:
    """A class that declares no tag, such as a user's, goes by its name."""
    return _TAGS[cls][0] if cls in _TAGS else cls.__name__


@functools.lru_cache(maxsize=256)
def later_fields(cls: type) -> frozenset[str]:
    """The fields that `cls` and its bases have gained since they were tagged."""
    first: set[str] = set()
    for base in cls.__mro__:
        first.update(_TAGS[base][1] if base in _TAGS else inspect.get_annotations(base))
    return frozenset(field.name for field in dataclasses.fields(cls)) - first

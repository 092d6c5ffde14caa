"""Describing a cell in JSON. The description seeds its runs and tells stored cells apart."""

import dataclasses
import functools
import hashlib
import inspect
import json
import math
import sys
from typing import Any

import jax
import numpy as np

from jaxevo import __version__
from jaxevo.engine.contracts import as_arrays
from jaxevo.engine.digests import digest_of
from jaxevo.engine.tracing import Traced, is_traced, name_of
from jaxevo.tags import later_fields, tag_of

# How settings become runs. A stored sweep keeps the revision that began it. In the first, arrays
# that users' code closes over were compiled in, `reference` and `optimum` seeded runs, and any
# value that rounded to the target met it.
FIRST_REVISION: int = 1
REVISION: int = 2
COMPUTATION = "computation"
_LONGEST_LISTED = 16
_PROBES, _CODE = "probe values", "code"
_EDITED = "one of your functions, or something that it calls or reads, has changed"
_NOT_USERS = ("jaxevo.", "flax.", "dataclasses", "reprlib")


def describe(thing: Any) -> Any:
    """`thing` as JSON data: objects by tag and fields, functions by name."""
    if isinstance(thing, Traced):
        return {"name": thing.name, _PROBES: [repr(v) for v in thing.probes]}
    if isinstance(thing, functools.partial):
        return [describe(part) for part in (thing.func, thing.args, thing.keywords)]
    if dataclasses.is_dataclass(thing):
        code = _code_of(*vars(type(thing)).values())
        return {"kind": tag_of(type(thing)), **_describe_fields(thing), **code}
    if isinstance(thing, dict):
        return {str(name): describe(value) for name, value in thing.items()}
    if isinstance(thing, list | tuple):
        return [describe(item) for item in thing]
    if isinstance(thing, np.ndarray | np.generic | jax.Array):
        return _describe_array(np.asarray(thing))
    if thing is None or isinstance(thing, str | int | float):
        return thing
    return {"name": name_of(thing), **_code_of(thing)}


def describe_computation(task: Any) -> dict[str, Any]:
    """All that the user's code in `task` computes, and the versions that traced it; if any."""
    traces = list(filter(is_traced, jax.tree.leaves(task, is_traced)))
    if not traces:
        return {}
    # A callback is known by its byte code, and a task's stages hold steps of jaxevo's own.
    versions = [jax.__version__, str(sys.implementation.cache_tag)]
    if task.stages:
        versions.append(__version__)
    digest = digest_of(*(trace.fingerprint for trace in traces))
    return {COMPUTATION: {"digest": digest, "versions": versions}}


def needs_replay(stored: dict[str, Any], asked: dict[str, Any]) -> bool:
    """Whether two descriptions of a cell leave open if its user's code is the same."""
    if COMPUTATION not in asked or _is_same_code(stored, asked):
        return False
    return stored.get(COMPUTATION, {}).get("versions") != asked[COMPUTATION]["versions"]


def cell_difference(stored: dict[str, Any], asked: dict[str, Any]) -> str | None:
    """Where two descriptions of a cell are known to differ, in words."""
    # Byte code changes with Python's version, so it counts only where nothing else decides.
    is_decided = _is_same_code(stored, asked) or needs_replay(stored, asked)
    ignored = (COMPUTATION, _CODE) if is_decided else (COMPUTATION,)
    if difference := first_difference(_without(stored, ignored), _without(asked, ignored)):
        return difference
    return None if is_decided or COMPUTATION not in asked else _EDITED


def has_other_byte_code(stored: dict[str, Any], asked: dict[str, Any]) -> bool:
    """For two descriptions without a `cell_difference`."""
    return bool(first_difference(*(_without(cell, (COMPUTATION,)) for cell in (stored, asked))))


def _is_same_code(stored: dict[str, Any], asked: dict[str, Any]) -> bool:
    digests = [cell[COMPUTATION]["digest"] for cell in (stored, asked) if COMPUTATION in cell]
    return len(digests) == 2 and digests[0] == digests[1]


def _without(description: Any, names: tuple[str, ...]) -> Any:
    if isinstance(description, list):
        return [_without(part, names) for part in description]
    if not isinstance(description, dict):
        return description
    return {name: _without(part, names) for name, part in description.items() if name not in names}


def _describe_fields(thing: Any) -> dict[str, Any]:
    """A field that its class gained later counts only where it differs from its default."""
    later = later_fields(type(thing))  # type: ignore[arg-type]
    described = {}
    for field in dataclasses.fields(thing):
        value = describe(getattr(thing, field.name))
        if field.name not in later or value not in _describe_default(field):
            described[field.name] = value
    return described


def _describe_default(field: dataclasses.Field[Any]) -> list[Any]:
    """As it is written, and as a task holds it."""
    default = field.default
    if field.default_factory is not dataclasses.MISSING:
        default = field.default_factory()
    in_task = jax.tree.map(lambda x: as_arrays(x) if isinstance(x, int | float) else x, default)
    return [describe(default), describe(in_task)]


def _code_of(*functions: Any) -> dict[str, str]:
    """A digest of users' own operators and classes, so that an edit is noticed."""
    own = [
        f
        for f in functions
        if inspect.isfunction(f) and not str(f.__module__).startswith(_NOT_USERS)
    ]
    codes = [_parts(f) for f in own if f.__name__ == "__call__" or not f.__name__.startswith("__")]
    return {_CODE: hashlib.sha256(repr(codes).encode()).hexdigest()[:16]} if codes else {}


def _parts(function: Any) -> list[Any]:
    code = function.__code__
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    captured += [function.__globals__.get(name) for name in code.co_names]
    constants = [c for c in (*code.co_consts, *captured) if isinstance(c, int | float)]
    return [code.co_code, code.co_names, constants]


def _describe_array(array: np.ndarray) -> str:
    if array.size > _LONGEST_LISTED:
        return f"{array.shape} array {hashlib.sha256(array.tobytes()).hexdigest()[:16]}"
    return str(array[()]) if array.ndim == 0 else f"[{', '.join(map(str, array.ravel()))}]"


def key_of(description: Any) -> np.ndarray:
    """The random key that belongs to `description`."""
    digest = hashlib.sha256(json.dumps(_rounded(description), sort_keys=True).encode()).digest()
    return np.frombuffer(digest[:8], "<u4")


def _rounded(description: Any) -> Any:
    """Probe values differ in their last digits between processors, and code between Pythons."""
    if isinstance(description, list):
        return [_rounded(part) for part in description]
    if not isinstance(description, dict):
        return description
    return {
        name: [f"{float(v):.3g}" for v in part] if name == _PROBES else _rounded(part)
        for name, part in description.items()
        if name != _CODE
    }


def first_difference(stored: Any, asked: Any, place: str = "") -> str | None:
    """Where two descriptions differ, in words; None if they agree."""
    if (
        isinstance(stored, list)
        and isinstance(asked, list)
        and any(isinstance(part, dict) for part in stored)
    ):
        stored, asked = dict(enumerate(stored)), dict(enumerate(asked))
    if isinstance(stored, dict) and isinstance(asked, dict):
        for name in {**stored, **asked}:
            inner = f"{place} {name}".strip()
            if difference := first_difference(stored.get(name), asked.get(name), inner):
                return difference
        return None
    if stored == asked:
        return None
    if place.endswith(_PROBES) and isinstance(stored, list) and isinstance(asked, list):
        return _probe_difference(stored, asked, place)
    return f"{place} was {json.dumps(stored)} and is now {json.dumps(asked)}"


def _probe_difference(stored: list[str], asked: list[str], place: str) -> str | None:
    if len(stored) != len(asked):
        return f"{_EDITED} (the number of {place} was {len(stored)} and is now {len(asked)})"
    for old, new in zip(map(float, stored), map(float, asked), strict=True):
        if repr(old) != repr(new) and not math.isclose(old, new, rel_tol=4e-6):
            return f"{_EDITED} (one of the {place} was {old:.7g} and is now {new:.7g})"
    return None

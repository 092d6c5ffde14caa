"""Making an algorithm or a problem from a name, a function or an object, and a cell's settings."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from jaxevo.algorithms import ALGORITHMS
from jaxevo.algorithms.settings import NAMED_OPERATORS, operator, population_size
from jaxevo.checks import real_numbers, whole_number
from jaxevo.engine.contracts import Algorithm, Problem
from jaxevo.engine.schedules import Schedule, rate
from jaxevo.errors import UsageError, look_up, unknown_name
from jaxevo.problems import PROBLEMS, Landscape, Suite, from_function
from jaxevo.problems.functions import own_arguments

_FIXED_FIELDS = ("space", "criterion", "function", "constraints", "bounds_at", "optimum", "base")


class Builder(NamedTuple):
    """`make(**settings)`, and the settings that it takes."""

    make: Callable[..., Any]
    takes: frozenset[str]


def algorithm_builder(source: Any) -> Builder:
    if isinstance(source, Algorithm):
        return _object_builder(source)
    make = source if callable(source) else look_up("algorithm", source, ALGORITHMS)
    return Builder(make, keywords(make))


def make_algorithm(source: Any, settings: dict[str, Any]) -> Algorithm:
    builder = algorithm_builder(source)
    for name in settings.keys() - builder.takes:
        raise unknown_name("setting", name, builder.takes)
    return builder.make(**settings)


def problem_builder(source: Any) -> Builder:
    if isinstance(source, Problem):
        return _object_builder(source)
    if not callable(source):
        source = look_up("problem", source, PROBLEMS)
    if isinstance(source, Suite):
        return Builder(source, keywords(source))
    if isinstance(source, Landscape):
        return Builder(source, keywords(source) | keywords(source.surface))
    own = frozenset(own_arguments(source))
    for name in own & keywords(from_function):
        raise UsageError(
            f"The objective's argument {name} has the name of a setting. Bind it with a lambda."
        )
    return Builder(functools.partial(from_function, source), keywords(from_function) | own)


def keywords(function: Callable[..., Any]) -> frozenset[str]:
    parameters = inspect.signature(function).parameters.values()
    return frozenset(
        p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
    )


def _object_builder(source: Any) -> Builder:
    """An object takes the names of its own fields, and of its operators' numbers, as settings."""

    def make(**settings: Any) -> Any:
        changed = source
        for name, value in settings.items():
            if name in NAMED_OPERATORS:
                value = operator(name, value)
            changed = _with_field(changed, paths[name], value)
        return changed

    paths = _field_paths(source)
    if "shaping" in paths:
        paths["fitness"] = paths["shaping"]
    return Builder(make, frozenset(paths))


def _field_paths(source: Any) -> dict[str, tuple[Any, ...]]:
    """Where each field name first occurs, breadth first."""
    paths: dict[str, tuple[Any, ...]] = {}
    waiting: list[tuple[tuple[Any, ...], Any]] = [((), source)]
    for path, node in waiting:
        for key, child in _children(node).items():
            if key in _FIXED_FIELDS:
                continue
            if isinstance(key, str):
                paths.setdefault(key, (*path, key))
            waiting.append(((*path, key), child))
    return paths


def _children(node: Any) -> dict[Any, Any]:
    if dataclasses.is_dataclass(node):
        return {field.name: getattr(node, field.name) for field in dataclasses.fields(node)}
    if type(node) is tuple:
        return dict(enumerate(node))
    return node if isinstance(node, dict) else {}


def _with_field(node: Any, path: tuple[Any, ...], value: Any) -> Any:
    key, old = path[0], _children(node)[path[0]]
    new = _with_field(old, path[1:], value) if path[1:] else _like(key, old, value)
    if isinstance(node, tuple):
        return (*node[:key], new, *node[key + 1 :])
    return node | {key: new} if isinstance(node, dict) else dataclasses.replace(node, **{key: new})


def _like(name: str, old: Any, value: Any) -> Any:
    """`value` as a number of the kind that it replaces."""
    if name == "pop_size":
        return population_size(value)
    if (
        callable(value)
        and not callable(old)
        and not isinstance(old, tuple)
        and name not in NAMED_OPERATORS
    ):
        return rate(name, value)
    if callable(value) or isinstance(old, bool | str):
        return value
    if callable(old) and not isinstance(old, Schedule):
        raise UsageError(f"{name} must be an operator, not {value!r}.")
    if isinstance(old, int) and not isinstance(value, float):
        return whole_number(name, value, low=-(2**31))
    return real_numbers(name, value)

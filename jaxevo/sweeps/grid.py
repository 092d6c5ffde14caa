"""From a sweep's keywords to its axes and cells."""

import itertools
import math
import numbers
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxevo.errors import UsageError

MOST_CELLS = 200_000
CASE = "case"
DEFAULTS: dict[str, Any] = {"algorithm": "esss", "problem": "saddle", "epochs": 3000, "seed": 0}
_VECTOR_SETTINGS = (
    "x0",
    "bounds",
    "region",
    "constraints",
    "optimum",
    "average_optimum",
    "measures",
    "reference",
    "goals",
    "priorities",
)
_DIMENSION_NAMES = (
    "run",
    "cell",
    "epoch",
    "coordinate",
    "objective",
    "individual",
    "direction",
    "has_criterion",
    CASE,
)

Label = str | int | float | bool


@dataclass(frozen=True)
class Axis:
    """The values that a setting takes in a sweep, and their labels in its results."""

    labels: tuple[Label, ...]
    values: tuple[Any, ...]


def axis(values: Mapping[Label, Any]) -> Axis:
    """An axis with labels of your own. Vector settings such as `x0` vary only through this.

    >>> axis({"near": [1, 0], "far": [3, 0]}).labels
    ('near', 'far')
    """
    if not isinstance(values, Mapping):
        raise UsageError(f"axis takes a dictionary from labels to values, not {values!r}.")
    return Axis(_of_one_type([label(key) for key in values]), tuple(values.values()))


def is_plain(value: Any) -> bool:
    """Whether a label says all there is to say of `value`."""
    return isinstance(value, str | numbers.Real | np.bool_)


def label(value: Any) -> Label:
    """A number or a name stands for itself; an object goes by its name."""
    if is_plain(value):
        return value.item() if isinstance(value, np.generic) else value
    if value is None:
        return "default"
    return str(getattr(value, "__name__", type(value).__name__))


@dataclass(frozen=True)
class Grid:
    """Settings with one value, and those that vary. The values of the axis `case` are settings."""

    fixed: dict[str, Any]
    axes: dict[str, Axis]

    @classmethod
    def of(cls, settings: Mapping[str, Any], cases: Sequence[Mapping[str, Any]] | None) -> "Grid":
        fixed, axes = {}, {}
        for name, value in settings.items():
            # With several objectives, a list of directions has one for each.
            is_vector = name == "maximize" and "objectives" in settings and type(value) is not Axis
            if not is_vector and (varying := _as_axis(name, value)) is not None:
                axes[name] = varying
            elif value is not None:
                fixed[name] = value
        if cases is not None:
            axes[CASE] = _case_axis(cases, {*fixed, *axes})
        given = [{*fixed, *axes, *case} for case in cases or [{}]]
        for name, default in DEFAULTS.items():
            overriding = {name, "budget"} if name == "epochs" else {name}
            # Stated, so that stored settings and reports show them.
            if not any(overriding & names for names in given):
                fixed[name] = default
        grid = cls(fixed, axes)
        if (count := math.prod(grid.shape)) > MOST_CELLS:
            raise UsageError(
                f"The grid has {count:,} cells, and a sweep takes at most {MOST_CELLS:,}. "
                "Use fewer values, or several sweeps: a cell's results do not depend on the others."
            )
        return grid

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(varying.labels) for varying in self.axes.values())

    def cells(self) -> Iterator[tuple[dict[str, Label], dict[str, Any]]]:
        """Each cell's labels and settings, with the last axis varying fastest."""
        pairs = [zip(a.labels, a.values, strict=True) for a in self.axes.values()]
        for choice in itertools.product(*pairs):
            chosen = dict(zip(self.axes, choice, strict=True))
            settings = self.fixed | {name: value for name, (_, value) in chosen.items()}
            settings |= settings.pop(CASE, {})
            given = {name: value for name, value in settings.items() if value is not None}
            yield {name: mark for name, (mark, _) in chosen.items()}, given


def _as_axis(name: str, value: Any) -> Axis | None:
    if name in _DIMENSION_NAMES:
        hint = f" Did you mean {name + 's'!r}?" if name in ("run", "epoch", CASE) else ""
        raise UsageError(
            f"{name!r} names a coordinate of the results and cannot be a setting.{hint}"
        )
    if not isinstance(value, Axis):
        is_list = isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0
        if name in _VECTOR_SETTINGS or not is_list:
            return None
        values = value.tolist() if hasattr(value, "tolist") else list(value)
        if any(isinstance(item, list | tuple) or getattr(item, "ndim", 0) for item in values):
            raise UsageError(
                f"To vary the vector {name}, label its values: {name}=axis({{label: vector}})."
            )
        value = Axis(_labels_of(values), tuple(values))
    if not value.labels:
        raise UsageError(f"{name} is an empty list; give it at least one value.")
    repeated, count = Counter(value.labels).most_common(1)[0]
    if count > 1:
        raise UsageError(f"{name} lists {repeated!r} more than once.")
    return value


def _labels_of(values: list[Any]) -> tuple[Label, ...]:
    seen: Counter[Label] = Counter()
    labels = []
    for value in values:
        seen[mark := label(value)] += 1
        labels.append(mark if is_plain(value) or seen[mark] == 1 else f"{mark}-{seen[mark]}")
    return _of_one_type(labels)


def _of_one_type(labels: list[Label]) -> tuple[Label, ...]:
    return tuple(map(str, labels) if any(isinstance(mark, str) for mark in labels) else labels)


def _case_axis(cases: Sequence[Mapping[str, Any]], taken: set[str]) -> Axis:
    if not (
        isinstance(cases, list | tuple) and cases and all(isinstance(c, Mapping) for c in cases)
    ):
        raise UsageError("cases must be a list of dictionaries of settings.")
    for name in {name for case in cases for name in case} & taken:
        raise UsageError(f"{name} is set both in cases and outside them; keep one.")
    return Axis(tuple(range(len(cases))), tuple(dict(case) for case in cases))

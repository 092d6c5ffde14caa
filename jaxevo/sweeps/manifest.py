"""What a sweep is and what produced it: the content of `sweep.json`."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from jaxevo.errors import UsageError
from jaxevo.sweeps.grid import Label
from jaxevo.sweeps.identity import FIRST_REVISION, cell_difference, first_difference
from jaxevo.sweeps.variables import Variable, is_trace

FORMAT, FORMAT_VERSION = "jaxevo-sweep", 1


@dataclass(frozen=True)
class Manifest:
    """A sweep without its results.

    Attributes:
        fixed: The settings with one value. An object appears as {"object": its name}.
        axes: For each varying setting, its labels.
        values: For each axis whose labels are not its values, those values.
        cells: Each cell's `labels` and `description`. Stored rows refer to positions in this list.
        samples: The length of the traces.
        produced_by: Versions, backend and `identity.REVISION`.
    """

    fixed: dict[str, Any]
    axes: dict[str, list[Label]]
    values: dict[str, list[Any]]
    cells: list[dict[str, Any]]
    runs: int
    traces: list[str]
    stride: int
    samples: int
    variables: dict[str, Variable]
    produced_by: dict[str, str]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values()))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def array_shape(self, variable: str) -> tuple[int, ...]:
        """The shape of `variable` with the grid flattened."""
        samples = [self.samples] if is_trace(variable) else []
        return (self.size, self.runs, *samples, *self.variables[variable].sizes.values())

    def to_json(self) -> str:
        variables = {name: variable._asdict() for name, variable in self.variables.items()}
        content = {**vars(self), "variables": variables}
        return json.dumps(
            {
                "format": FORMAT,
                "format_version": FORMAT_VERSION,
                "sha256": _digest(content),
                **content,
            }
        )

    @classmethod
    def from_json(cls, text: str | bytes) -> "Manifest":
        content = json.loads(text)
        if content.pop("format") != FORMAT:
            raise ValueError("it is in another format")
        if (version := content.pop("format_version")) != FORMAT_VERSION:
            raise ValueError(f"its format version is {version}; upgrade jaxevo to read it")
        if content.pop("sha256") != _digest(content):
            raise ValueError("its checksum is wrong, so it is damaged")
        variables = {name: Variable(**fields) for name, fields in content.pop("variables").items()}
        return cls(**content, variables=variables)

    def places_of(self, cells: list[dict[str, Any]]) -> list[int]:
        """The position of each of `cells` in this manifest's flattened grid; -1 outside it."""
        lookups = {
            name: {mark: i for i, mark in enumerate(labels)} for name, labels in self.axes.items()
        }
        places = []
        for cell in cells:
            place = 0
            for name, lookup in lookups.items():
                index = lookup.get(cell["labels"][name], -1)
                place = -1 if -1 in (index, place) else place * len(lookup) + index
            places.append(place)
        return places

    def extended(self, asked: "Manifest") -> "Manifest":
        """This stored sweep with the further runs and axis values of `asked`."""
        self._refuse(first_difference(self._common(asked.axes), asked._common(self.axes)))
        self._refuse(first_difference({"axes": sorted(self.axes)}, {"axes": sorted(asked.axes)}))
        axes = {
            name: list(dict.fromkeys(old + asked.axes[name])) for name, old in self.axes.items()
        }
        for name, labels in axes.items():
            if len({isinstance(mark, str) for mark in labels}) > 1:
                self._refuse(f"{name} was {self.axes[name]} and is now {asked.axes[name]}")
        values = {}
        for name in {*self.values, *asked.values}:
            known = self.values_by_label(name) | asked.values_by_label(name)
            values[name] = [known[mark] for mark in axes[name]]
        variables = self.variables | {
            name: new.widened(self.variables.get(name, new))
            for name, new in asked.variables.items()
        }
        merged = replace(self, axes=axes, values=values, variables=variables)

        cells = dict(zip(merged.places_of(self.cells), self.cells, strict=True))
        for place, cell in zip(merged.places_of(asked.cells), asked.cells, strict=True):
            if place in cells:
                difference = cell_difference(cells[place]["description"], cell["description"])
                self._refuse(difference and f"{difference}{in_cell(cell)}")
            cells[place] = cell
        runs, samples = max(self.runs, asked.runs), max(self.samples, asked.samples)
        return replace(merged, cells=list(cells.values()), runs=runs, samples=samples)

    def _common(self, other_axes: dict[str, list[Label]]) -> dict[str, Any]:
        fixed = {name: value for name, value in self.fixed.items() if name not in other_axes}
        backend = self.produced_by["backend"]
        return {**fixed, "trace": self.traces, "stride": self.stride, "backend": backend}

    def values_by_label(self, name: str) -> dict[Label, Any]:
        return dict(zip(self.axes[name], self.values.get(name, self.axes[name]), strict=True))

    @staticmethod
    def _refuse(difference: str | None) -> None:
        if difference:
            raise UsageError(
                f"The folder holds a sweep with other settings: {difference}. "
                "Only more runs, or more values on an axis, can be added; choose another folder."
            )


def revision_in(produced_by: Mapping[Any, Any]) -> int:
    """From a manifest's `produced_by`, or the attributes of its dataset."""
    return int(produced_by.get("revision", FIRST_REVISION))


def _digest(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def in_cell(cell: dict[str, Any]) -> str:
    labels = ", ".join(f"{name}={mark}" for name, mark in cell["labels"].items())
    return f" (at {labels})" if labels else ""

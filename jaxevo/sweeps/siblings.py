"""Stored cells that share users' code with a request that names none of them."""

import json
from dataclasses import replace
from typing import Any

from jaxevo.errors import UsageError
from jaxevo.sweeps.grid import Axis, Grid
from jaxevo.sweeps.manifest import Manifest


def stored_siblings(stored: Manifest, asked: Manifest, grid: Grid) -> Grid | None:
    """`grid` with the stored values on each axis where it has only new ones.

    The stored cells then show whether the user's code has changed. None if there is no need.
    """
    new_axes = [name for name in grid.axes if set(asked.axes[name]).isdisjoint(stored.axes[name])]
    kept = [asked.fixed, *(asked.values.get(name) for name in grid.axes.keys() - set(new_axes))]
    if not new_axes or not _holds_objects(kept):
        return None
    axes = dict(grid.axes)
    for name in new_axes:
        known = stored.values_by_label(name)
        plain = {mark: _as_given(v) for mark, v in known.items() if not _holds_objects(v)}
        if not plain:
            raise UsageError(
                f"To add values of {name} to this folder, list one that it holds too, such as "
                f"{next(iter(known))}. It is not computed again, but shows that your functions "
                "and their data are the same."
            )
        axes[name] = Axis(tuple(plain), tuple(plain.values()))
    return replace(grid, axes=axes)


def _holds_objects(stored_value: Any) -> bool:
    """A manifest has only the names of functions and other objects."""
    return '{"object": ' in json.dumps(stored_value)


def _as_given(value: Any) -> Any:
    if isinstance(value, list):
        return [_as_given(item) for item in value]
    return float(value) if value in ("inf", "-inf") else value

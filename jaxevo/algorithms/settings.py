"""Checks that the named algorithms share."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import jax
import numpy as np
from flax import struct

from jaxevo.checks import real_numbers, whole_number
from jaxevo.engine.schedules import rate
from jaxevo.engine.space import Space, static
from jaxevo.errors import UsageError, look_up
from jaxevo.operators.bounds import BOUNDARIES
from jaxevo.operators.local_selection import LocalSelection
from jaxevo.operators.mutation import MUTATIONS
from jaxevo.operators.selection import RankSelection, Roulette, Tournament, Truncation
from jaxevo.operators.shaping import SHAPINGS
from jaxevo.tags import stored_as

A = TypeVar("A")

LARGEST_POPULATION = 1_000_000
SELECTIONS = {
    "roulette": Roulette(),
    "tournament": Tournament(),
    "rank": RankSelection(),
    "truncation": Truncation(),
    "local": LocalSelection(),
}
NAMED_OPERATORS: dict[str, Mapping[str, Any]] = {
    "mutation": MUTATIONS,
    "fitness": SHAPINGS,
    "selection": SELECTIONS,
    "boundary": BOUNDARIES,
}


def population_size(value: Any, minimum: int = 1, name: str = "pop_size") -> int:
    return whole_number(name, value, minimum, LARGEST_POPULATION)


def step_size(value: Any) -> Any:
    """sigma: a number, a vector or a schedule. None leaves it to the problem."""
    if value is None:
        return None
    return rate("sigma", value) if callable(value) else real_numbers("sigma", value, low=0)


@stored_as("ShareOfExtent", "of_extent")
class ShareOfExtent(struct.PyTreeNode):
    """A default step, as a share of the width of the search in each coordinate."""

    of_extent: float = static()


def step_in(space: Space, sigma: Any) -> Any:
    """sigma as floats that fit `space`; by default the space's own step."""
    if sigma is None:
        return space.step
    if isinstance(sigma, ShareOfExtent):
        return sigma.of_extent * space.extent
    if not callable(sigma) and np.ndim(sigma) and np.shape(sigma) != np.shape(space.x0):
        raise UsageError(
            f"sigma has shape {np.shape(sigma)}, but solutions have {np.shape(space.x0)}."
        )
    return sigma if isinstance(sigma, jax.Array) else step_size(sigma)


def operator(kind: str, value: Any) -> Any:
    """An operator by name, or the user's own."""
    is_own = value is None or callable(value) or isinstance(value, tuple)
    return value if is_own else look_up(kind, value, NAMED_OPERATORS[kind])


def selection_of(selection: Any, tournament_size: int, pressure: Any, share: Any) -> Any:
    """A selection by name, with whichever of the three settings is its own."""
    tuned = {
        "tournament": Tournament(whole_number("tournament_size", tournament_size, 1, 1000)),
        "rank": RankSelection(rate("pressure", pressure, 1, 2)),
        "truncation": Truncation(rate("share", share, 0, 1)),
    }
    return (
        look_up("selection", selection, SELECTIONS | tuned)
        if isinstance(selection, str)
        else selection
    )


def variant_of(base: Callable[..., A]) -> Callable[[Callable[..., A]], Callable[..., A]]:
    """Turns `change(algorithm, *, own settings)` into a named algorithm with `base`'s settings too.

    Given an algorithm in place of those settings, it changes that one, so variants combine.
    """

    def decorate(change: Callable[..., A]) -> Callable[..., A]:
        first, *own = inspect.signature(change).parameters.values()
        names = {parameter.name for parameter in own}
        inherited = [
            p
            for p in inspect.signature(base).parameters.values()
            if p.kind == p.KEYWORD_ONLY and p.name not in names
        ]

        @functools.wraps(change)
        def variant(algorithm: A | None = None, /, **settings: Any) -> A:
            chosen = {name: settings.pop(name) for name in names & set(settings)}
            if algorithm is not None and settings:
                raise UsageError(
                    f"Give {', '.join(settings)} to the algorithm that is being changed."
                )
            return change(base(**settings) if algorithm is None else algorithm, **chosen)

        optional = first.replace(kind=first.POSITIONAL_ONLY, default=None)
        variant.__signature__ = inspect.Signature([optional, *own, *inherited])  # type: ignore[attr-defined]
        return variant

    return decorate

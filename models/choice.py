"""Choosing among models by their size and their errors on held-out data."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

import numpy as np

_BLOCKS = 8
# Shares of the least risk: always tolerated, and never.
_TOLERATED, EXACT = (0.04, 0.2), 1e-14


class Contender(Protocol):
    @property
    def errors(self) -> np.ndarray:
        """The held-out errors, in units of the outputs' deviations, a sample in each row."""

    @property
    def size(self) -> int: ...

    @property
    def risk(self) -> float:
        """The mean squared error to expect."""


C = TypeVar("C", bound=Contender)


def simplest(contenders: Sequence[C]) -> C:
    """The smallest that cannot be told from the best.

    The margin is twice the standard error of their difference over blocks of held-out samples.
    """
    best = min(contenders, key=lambda one: one.risk)

    def is_as_good(one: C) -> bool:
        gaps = np.nan_to_num(one.errors**2 - best.errors**2, posinf=0).mean(axis=1)
        blocks = [block.mean() for block in np.array_split(gaps, min(_BLOCKS, len(gaps)))]
        margin = 2 * np.std(blocks) / np.sqrt(max(len(blocks) - 1, 1))
        return bool(
            one.risk <= best.risk + np.clip(margin, *np.multiply(_TOLERATED, best.risk)) + EXACT
        )

    return min(filter(is_as_good, contenders), key=lambda one: (one.size, one.risk))


def front_of(contenders: Sequence[C]) -> list[C]:
    """From small to large, each with less risk than all that are smaller."""
    front: list[C] = []
    for one in sorted(contenders, key=lambda one: (one.size, one.risk)):
        if not front or one.risk < front[-1].risk > EXACT**2:
            front.append(one)
    return front

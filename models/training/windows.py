"""Records as equal windows, so that one compiled loop of bounded memory serves any length."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from flax import struct

from jaxevo.tags import stored_as

LONGEST = 2048
_MOST_PADDING = 1.3


@stored_as("Windows", "u y fitted held_out")
class Windows(struct.PyTreeNode):
    """Arrays of shape (windows, samples, signals). Nothing is carried from one to the next.

    Attributes:
        u: The inputs.
        y: The outputs, with 0 for a missing one.
        fitted: Which outputs count in the loss.
        held_out: Which are kept for validation.
    """

    u: Any
    y: Any
    fitted: Any
    held_out: Any

    @classmethod
    def of(
        cls,
        records: Sequence[tuple[np.ndarray, np.ndarray]],
        held_out: Sequence[np.ndarray] | None = None,
        lead: int = 0,
        longest: int = LONGEST,
    ) -> Self:
        """Cuts `records` of inputs and outputs.

        Args:
            records: Arrays with a sample in each row. NaN marks a missing output.
            held_out: For each record, which of its samples are kept for validation.
            lead: How many samples from before a cut start the next window, outside the loss.
            longest: The most samples in a window, the lead apart.
        """
        spans = cuts([len(y) for _, y in records], longest)
        pieces = []
        for record, start, stop in spans:
            (u, y), first = records[record], max(start - lead, 0)
            known = np.isfinite(y[first:stop]) & (np.arange(first, stop) >= start)[:, None]
            is_held = held_out[record][first:stop, None] if held_out else np.zeros_like(known)
            y = np.where(known, y[first:stop], 0.0)
            pieces.append((u[first:stop], y, known & ~is_held, known & is_held))
        length = _rounded_up(max(len(piece[0]) for piece in pieces))
        return cls(*(_stacked(arrays, length) for arrays in zip(*pieces, strict=True)))

    def __len__(self) -> int:
        return len(self.u)

    @property
    def length(self) -> int:
        return self.u.shape[1]

    @classmethod
    def validating(
        cls, records: Sequence[tuple[np.ndarray, np.ndarray]], longest: int = LONGEST
    ) -> Self:
        return cls.of(records, held_out_samples([len(y) for _, y in records], longest), 0, longest)

    def with_all_fitted(self) -> Self:
        return self.replace(fitted=self.fitted | self.held_out, held_out=self.held_out & False)


def cuts(lengths: Sequence[int], longest: int = LONGEST) -> list[tuple[int, int, int]]:
    """The record, start and stop of each window. Any first few are spread over all the data."""
    length = min(longest, max(lengths))
    # Short records beside long ones would be mostly padding.
    while length > 64 and _padded(lengths, length) > _MOST_PADDING * sum(lengths):
        length = length * 3 // 4
    spans = []
    for record, total in enumerate(lengths):
        edges = np.linspace(0, total, math.ceil(total / length) + 1).round().astype(int).tolist()
        spans += [(record, *span) for span in itertools.pairwise(edges)]
    golden = (np.arange(len(spans)) * (math.sqrt(5) - 1) / 2 + 0.5) % 1
    return [spans[place] for place in np.argsort(np.argsort(golden))]


def held_out_samples(lengths: Sequence[int], longest: int = LONGEST) -> list[np.ndarray]:
    """For each record, which samples are in the last quarter of their window."""
    masks = [np.zeros(length, bool) for length in lengths]
    for record, start, stop in cuts(lengths, longest):
        masks[record][stop - (stop - start) // 4 : stop] = True
    return masks


def _padded(lengths: Sequence[int], length: int) -> int:
    counts = [math.ceil(total / length) for total in lengths]
    return sum(counts) * max(math.ceil(t / c) for t, c in zip(lengths, counts, strict=True))


def _rounded_up(length: int) -> int:
    """To one of eight lengths in an octave, so that similar records share compiled programs."""
    step = 1 << max(length.bit_length() - 4, 0)
    return -(-length // step) * step


def _stacked(arrays: Sequence[np.ndarray], length: int) -> np.ndarray:
    whole = np.zeros((len(arrays), length, arrays[0].shape[1]), arrays[0].dtype)
    for window, array in zip(whole, arrays, strict=True):
        window[: len(array)] = array
    return whole

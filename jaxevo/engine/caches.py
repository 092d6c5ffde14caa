"""A bound on what JAX keeps of earlier programs.

JAX holds a compiled program, and every array that it met while tracing, for thousands of calls.
A search's program takes about 10 MB and 250 memory mappings, of which Linux allows 65,530. Past
either bound below JAX's caches are emptied, and what is still in use compiles again.
"""

import threading
from collections.abc import Hashable
from typing import Any

import jax

MOST_PROGRAMS = 64
MOST_BYTES = 2**28


class _Usage:
    """What has been traced since JAX's caches were last emptied."""

    def __init__(self) -> None:
        self._programs: set[Hashable] = set()
        self._bytes = 0
        self._lock = threading.Lock()

    def admit(self, program: Hashable) -> None:
        """Notes a program that is about to be used."""
        with self._lock:
            if len(self._programs) >= MOST_PROGRAMS and program not in self._programs:
                self._empty()
            self._programs.add(program)

    def admit_arrays(self, size: int) -> None:
        """Notes that JAX may have kept so many bytes of a user's arrays."""
        with self._lock:
            self._bytes += size
            if self._bytes > MOST_BYTES:
                self._empty()

    def _empty(self) -> None:
        jax.clear_caches()
        self._programs.clear()
        self._bytes = 0


_usage = _Usage()
admit = _usage.admit
admit_arrays = _usage.admit_arrays


def admit_call(function: Any, *arguments: Any) -> None:
    """Notes the program that `jit` makes of `function` for such arguments."""
    admit((function, signature_of(arguments)))


def signature_of(tree: Any) -> tuple[Any, ...]:
    """What `jit` looks a program up by."""
    leaves, structure = jax.tree.flatten(tree)
    return structure, tuple(
        (getattr(leaf, "shape", ()), getattr(leaf, "dtype", type(leaf))) for leaf in leaves
    )

"""A bound on what JAX keeps of earlier programs.

JAX holds a compiled program, and every array that it met while tracing, for thousands of calls.
A search's program takes about 10 MB and 250 memory mappings, of which Linux allows 65,530.
"""

import threading
from collections.abc import Hashable

import jax

MOST_PROGRAMS = 64
MOST_BYTES = 2**28


class _Usage:
    """What has been traced since JAX's caches were last emptied."""

    def __init__(self) -> None:
        self._programs: set[Hashable] = set()
        self._bytes = 0
        self._lock = threading.Lock()

    def admit(self, program: Hashable, size: int = 0) -> None:
        """Notes a program that is about to be used, and `size` bytes that JAX may keep with it.

        Past either bound JAX's caches are emptied, and what is still in use compiles again.
        """
        with self._lock:
            self._programs.add(program)
            self._bytes += size
            if len(self._programs) > MOST_PROGRAMS or self._bytes - size > MOST_BYTES:
                jax.clear_caches()
                self._programs = {program}
                self._bytes = size


admit = _Usage().admit

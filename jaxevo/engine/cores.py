"""Work for every core of the host."""

import functools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import jax
import joblib
from threadpoolctl import threadpool_limits

from jaxevo.engine.backend import host_device, on_cpu
from jaxevo.engine.threads import DaemonPool, awaited

T = TypeVar("T")
R = TypeVar("R")


def worker_count() -> int:
    """How many compiled calls the device in use can carry out at once."""
    return core_count() if on_cpu() else 1


core_count = functools.cache(joblib.cpu_count)


def on_every_core(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on threads that have the caller's precision and device. Ctrl-C drops what waits."""
    with DaemonPool(worker_count()) as pool:
        yield from pool.map(lambda item: awaited(function(item)), items)


@contextmanager
def in_float64_on_cpu() -> Iterator[None]:
    """For single long recurrences, which a GPU would take one kernel launch at a time."""
    with jax.enable_x64(True), jax.default_device(host_device()):
        yield


@contextmanager
def without_lapack_threads() -> Iterator[None]:
    """Where each core has work of its own, they would only wait for each other."""
    import scipy.linalg  # noqa: F401 - JAX calls this copy of LAPACK, so it must be loaded

    with threadpool_limits(1, "blas"):
        yield

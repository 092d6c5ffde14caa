"""Threads that Ctrl-C can leave behind.

Compiled code cannot be interrupted, and a thread that waits for it hears no signal. So the main
thread leaves such waits to others. Python would wait at its exit for those of the standard pool.
"""

import functools
import queue
import threading
import warnings
from collections.abc import Callable
from concurrent import futures
from contextvars import ContextVar
from typing import Any, TypeVar

import jax
import numpy as np
from jax import numpy as jnp

R = TypeVar("R")

GRACE_SECONDS = 5.0
# Whether the pool of this thread has ended, and likewise the pools around that one.
_endings: ContextVar[tuple[threading.Event, ...]] = ContextVar("endings", default=())


class DaemonPool(futures.Executor):
    """Up to `size` threads, with the precision and the default device of the thread that makes it.

    Leaving its `with` block drops the calls that wait, and gives those under way a few seconds.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._threads: list[threading.Thread] = []
        self._jobs: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._futures: list[futures.Future[Any]] = []
        self._endings = (*_endings.get(), threading.Event())
        self._x64 = jax.config.read("jax_enable_x64")
        self._device = jax.config.jax_default_device  # type: ignore[attr-defined]

    def submit(
        self, function: Callable[..., R], /, *arguments: Any, **keywords: Any
    ) -> futures.Future[R]:
        future: futures.Future[R] = futures.Future()
        self._futures.append(future)
        future.add_done_callback(self._futures.remove)
        self._jobs.put((future, functools.partial(function, *arguments, **keywords)))
        if len(self._threads) < self._size:
            thread = threading.Thread(target=self._work, name="jaxevo", daemon=True)
            thread.start()
            self._threads.append(thread)
        return future

    def __exit__(self, *_: object) -> None:
        self._endings[-1].set()
        under_way = [future for future in list(self._futures) if not future.cancel()]
        for _thread in self._threads:
            self._jobs.put(None)
        if futures.wait(under_way, GRACE_SECONDS).not_done:
            warnings.warn(
                f"A call into JAX has not returned within {GRACE_SECONDS:g} s, and cannot be "
                "interrupted. It goes on, and may hold up other JAX code, until it ends or Python "
                "exits. Does one of your functions have a loop without an end?",
                stacklevel=2,
            )
            return
        # A thread that still frees JAX's objects while Python exits would abort the process.
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        _endings.set(self._endings)
        with jax.enable_x64(self._x64), jax.default_device(self._device):
            for future, job in iter(self._jobs.get, None):
                if future.set_running_or_notify_cancel():
                    try:
                        future.set_result(job())
                    except BaseException as error:
                        future.set_exception(error)


def stop_if_unwanted() -> None:
    """Ends a job of a pool whose `with` block was left. Long jobs call it between their steps."""
    if any(ending.is_set() for ending in _endings.get()):
        raise futures.CancelledError


def awaited(tree: R) -> R:
    """`jax.block_until_ready`, for a thread that may be left behind.

    JAX's own wait, and `device_get`, wake up to look for signals. While Python exits, that aborts
    the process. NumPy's conversion sleeps through, and the results of a program come together.
    """
    arrays = [leaf for leaf in jax.tree.leaves(tree) if isinstance(leaf, jax.Array)]
    numbers = [array for array in arrays if array.size and jnp.issubdtype(array.dtype, jnp.number)]
    if numbers:
        np.asarray(min(numbers, key=np.size))
    return jax.block_until_ready(tree)


def interruptible(function: Callable[[], R]) -> R:
    """`function()` with its arrays computed, in such a way that Ctrl-C ends the wait for it."""
    if threading.current_thread() is not threading.main_thread():
        return function()
    with DaemonPool(1) as pool:
        return pool.submit(lambda: awaited(function())).result()

"""One run on its own, from its start to its end."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from jaxevo.checks import LARGEST_COUNT
from jaxevo.engine.driver import Run, Task, is_done, start, step
from jaxevo.engine.jaxprs import holds_tracers
from jaxevo.engine.loops import without_deadlocks
from jaxevo.engine.threads import awaited, interruptible, stop_if_unwanted
from jaxevo.engine.threefry import as_key

_SECONDS_A_CALL = 0.5
_CALL_GROWTH = 4096


def finished(task: Task, key: Array | np.ndarray | int | Run) -> Run:
    """The end of the run that has this key, or that got as far as this `Run`. A pure function."""
    origin = key if isinstance(key, Run) else as_key(key)
    if holds_tracers((task, origin)):
        return _run_until(task, _begun(task, origin), None)
    # They are compiled on this thread, where the caller's settings hold.
    begin = _begun.lower(task, origin).compile()
    program = _run_until.lower(task, begin.out_info, np.int32(0)).compile()
    return interruptible(lambda: _in_short_calls(partial(program, task), begin(task, origin)))


def _in_short_calls(program: Callable[[Run, Any], Run], current: Run) -> Run:
    """Compiled code cannot be interrupted, so the run returns to the host now and then."""
    epochs = 1
    while not np.asarray(current.done):
        stop_if_unwanted()
        began = time.perf_counter()
        last = min(np.asarray(current.result.epochs_run).item() + epochs, LARGEST_COUNT)
        current = program(current, np.int32(last))
        awaited(current.result.epochs_run)
        growth = min(_SECONDS_A_CALL / (time.perf_counter() - began), _CALL_GROWTH)
        epochs = max(int(growth * epochs), 1)
    return current


@jax.jit
@without_deadlocks
def _begun(task: Task, origin: Run | Array) -> Run:
    current = origin if isinstance(origin, Run) else start(task, origin, origin)
    return current.replace(done=is_done(task, current.state, current.result))


@jax.jit
@without_deadlocks
def _run_until(task: Task, current: Run, last_epoch: Array | None) -> Run:
    def goes_on(now: Run) -> Array:
        is_due = True if last_epoch is None else now.result.epochs_run < last_epoch
        return ~now.done & is_due

    return lax.while_loop(goes_on, lambda now: step(task, now), current)

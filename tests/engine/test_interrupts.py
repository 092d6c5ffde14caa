"""Ctrl-C ends a run, even one in a user's loop that has no end."""

import signal
import sys
import threading
import time
from concurrent.futures import CancelledError

import jax
import numpy as np
import psutil
import pytest
from jax import lax
from jax import numpy as jnp

import jaxevo as je
from jaxevo import fdi
from jaxevo.engine import threads
from jaxevo.engine.cores import on_every_core
from jaxevo.engine.loops import compiled
from tests.children import child

WEIGHTS = np.linspace(0, 1, 2000, dtype=np.float32)


def endless(x):
    # XLA runs a cheap program on the caller's thread, and any other on its own.
    return lax.while_loop(lambda x: jnp.sum(jnp.resize(x, 2000) * WEIGHTS) < 1e9, jnp.sin, x)


def loss(x):
    return jnp.sum(endless(x))


def endless_mutation(key, population, state):
    return population.replace(x=endless(population.x))


def observer():
    return fdi.fixed_gain(fdi.System.of(lambda x, u: endless(x), lambda x: x, 1, 1), [0.5])


ONES = np.ones((4, 1))
WORK = {
    "sweep": lambda _: je.sweep("de", loss, x0=[1.0], epochs=5, runs=2),
    "stored sweep": lambda out: je.sweep("de", loss, x0=[1.0], epochs=5, runs=2, out=out),
    "minimize": lambda _: je.minimize(loss, [1.0]),
    "minimize by de": lambda _: je.minimize(loss, [1.0], algorithm="de"),
    "run": lambda _: je.run(
        je.algorithms.cma_es(), je.problems.from_function(loss, x0=[1.0]), 0, epochs=5
    ),
    "operator": lambda _: je.Optimizer(je.Evolution(mutation=endless_mutation), x0=[1.0]).tell(
        np.zeros(20)
    ),
    "observer": lambda _: observer().run(ONES, ONES),
    "stream": lambda _: (made := observer()).follow(made.begin_one(), ONES, ONES),
    "ekf": lambda _: fdi.ekf(observer().system, 1, 1),
}


class SlowExit:
    """Gives a thread that was left behind the time to wake up while Python exits."""

    def __del__(self, sleep=time.sleep):
        sleep(0.5)


def work_for_ever(name, folder):
    sys.slow_exit = SlowExit()
    # A shell's background job starts with interrupts ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threads.GRACE_SECONDS = 0.5
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, *_, **__: event.endswith("backend_compile_duration") and print(flush=True)
    )
    WORK[name](folder)


@pytest.mark.slow
@pytest.mark.parametrize("name", WORK)
def test_ctrl_c_ends_the_process(name, tmp_path):
    with child(work_for_ever, name, str(tmp_path / "out")) as process:
        lines = [process.stdout.readline()]
        reader = threading.Thread(target=lambda: lines.extend(process.stdout))
        reader.start()
        # It is in the loop once it has computed for some seconds without a new compilation.
        usage, count, since = psutil.Process(process.pid), 0, 0.0
        while process.poll() is None and (
            count != len(lines) or usage.cpu_times().user < since + 3
        ):
            if count != len(lines):
                count, since = len(lines), usage.cpu_times().user
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        process.wait(30)
        reader.join()
    assert process.returncode == -signal.SIGINT, "".join(lines)
    assert "loop without an end" in "".join(lines)


def test_an_interrupted_search_stops_by_itself(recwarn):
    calls = []

    def interrupt_once():
        calls.append(None)
        if len(calls) == 100:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    def bowl(x):
        jax.debug.callback(interrupt_once)
        return x @ x

    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            je.minimize(bowl, [1.0, 2.0], budget=10**8)
    finally:
        signal.signal(signal.SIGUSR1, previous)
    made = len(calls)
    time.sleep(0.2)
    assert len(calls) == made
    assert not [warning for warning in recwarn if "interrupted" in str(warning.message)]


def test_an_error_drops_the_work_that_waits():
    begun = []

    def work(item):
        begun.append(item)
        time.sleep(0.01)
        return 1 / item

    with pytest.raises(ZeroDivisionError):
        list(on_every_core(work, range(10_000)))
    assert len(begun) < 10_000


def test_an_error_ends_the_jobs_under_way_at_their_next_call():
    step, calls, has_begun = compiled()(jnp.sin), [], threading.Event()

    def long_job(_):
        has_begun.set()
        for _ in range(10**6):
            calls.append(step(1.0))

    with pytest.raises(ZeroDivisionError), threads.DaemonPool(1) as pool:  # noqa: PT012
        job = pool.submit(lambda: list(on_every_core(long_job, [0])))
        has_begun.wait()
        raise ZeroDivisionError
    assert isinstance(job.exception(0), CancelledError)
    assert len(calls) < 10**6

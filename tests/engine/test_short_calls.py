"""A long run of slow epochs ends soon after its caller has left, as on Ctrl-C."""

import threading
import time
from concurrent import futures

import jax
import numpy as np
import pytest

import jaxevo as je
from jaxevo.engine.threads import DaemonPool


@pytest.mark.parametrize(
    "search",
    [
        lambda f: je.run("de", f, 0, x0=np.ones(2), pop_size=5, epochs=4000),
        lambda f: je.minimize(f, np.ones(2), algorithm="de", pop_size=5, budget=20_000),
    ],
    ids=["run", "minimize"],
)
def test_a_run_stops_between_epochs(search):
    has_begun = threading.Event()

    def wait(x):
        has_begun.set()
        time.sleep(0.001)

    def slow(x):
        jax.debug.callback(wait, x)
        return x @ x

    with DaemonPool(1) as pool:
        job = pool.submit(search, slow)
        assert has_begun.wait(120)
    assert isinstance(job.exception(0), futures.CancelledError)

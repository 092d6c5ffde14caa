import threading

from jaxevo.engine.threads import DaemonPool


def test_no_thread_outlives_a_pool_whose_calls_have_returned():
    """One that did could abort the process, if Python exited right then."""
    for _ in range(50):
        with DaemonPool(2) as pool:
            threads = list(pool.map(lambda _: threading.current_thread(), range(4)))
        assert not any(thread.is_alive() for thread in threads)

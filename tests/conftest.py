import gc
import sys

import jax
import matplotlib
import pytest
from hypothesis import settings

from jaxevo.cli.app import main

matplotlib.use("Agg")
settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def no_lasting_cache(monkeypatch):
    """The command line would turn JAX's persistent cache on for the whole test process."""
    for module in ("running", "cache"):
        monkeypatch.setattr(f"jaxevo.cli.{module}.keep_compiled_code", lambda: None)


@pytest.fixture(autouse=True)
def short_collections():
    """Python would scan every traced program of all earlier tests, again and again."""
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture(params=[False, True], ids=["float32", "float64"])
def x64(request):
    with jax.enable_x64(request.param):
        yield request.param


@pytest.fixture
def compilations():
    """A list that grows by one with each compilation."""
    seen = []

    def listen(event, duration, **_):
        if event.endswith("backend_compile_duration"):
            seen.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture
def jaxevo(monkeypatch, capsys, tmp_path):
    def call(command):
        monkeypatch.setattr(sys, "argv", ["jaxevo", *command.split()])
        with pytest.raises(SystemExit) as ending:
            main()
        printed = capsys.readouterr()
        return ending.value.code, printed.out + printed.err

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("warnings.formatwarning", None)
    return call

import errno
import json

import filelock
import pandas as pd
import pytest
from jax import numpy as jnp

import jaxevo as je
from jaxevo.sweeps import store

SETTINGS = {"dim": [2, 5], "sigma": [0.1], "runs": 40, "epochs": 200}


@pytest.fixture
def stored(tmp_path):
    return je.sweep(**SETTINGS, out=tmp_path)


def test_what_is_stored_loads_and_other_tools_read_it(stored, tmp_path):
    assert je.load(tmp_path).identical(stored)
    assert json.loads((tmp_path / "sweep.json").read_text())["format_version"] == 1
    table = pd.concat(map(pd.read_parquet, (tmp_path / "runs").iterdir()))
    assert (
        table.groupby("dim").epochs_run.sum().tolist()
        == stored.epochs_run.sum(["sigma", "run"]).values.tolist()
    )


def test_traces_and_cases_are_stored(tmp_path):
    cases = [{"sigma": 0.1, "x0": [2, 0]}, {"sigma": 0.2, "fitness": "raw"}]
    results = je.sweep(cases=cases, runs=5, epochs=50, trace="best", stride=4, out=tmp_path)
    assert je.load(tmp_path).identical(results)


def test_only_what_is_missing_is_computed(stored, tmp_path):
    larger = SETTINGS | {"sigma": [0.2, 0.1], "runs": 70}
    assert je.sweep(**larger, out=tmp_path).identical(je.sweep(**larger))
    assert je.sweep(**SETTINGS, out=tmp_path).identical(stored)
    assert sum(len(pd.read_parquet(path)) for path in (tmp_path / "runs").iterdir()) == 2 * 2 * 70
    assert je.load(tmp_path).sel(sigma=[0.2, 0.1]).equals(je.sweep(**larger))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"epochs": 100}, "epochs was 200 and is now 100"),
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"sigma": [0.1, None]}, r"sigma was \[0.1\] and is now"),
        ({"trace": "best"}, "trace was"),
        ({"pop_size": [20, 30]}, "axes was"),
        ({"sigma": je.axis({0.1: 0.3})}, r"sigma was \"0.1\" and is now \"0.3\" \(at dim=2"),
    ],
)
def test_other_settings_are_refused(stored, tmp_path, change, message):
    with pytest.raises(je.UsageError, match=message):
        je.sweep(**SETTINGS | change, out=tmp_path)
    assert je.load(tmp_path).identical(stored)


def test_a_changed_objective_is_refused(tmp_path):
    je.sweep(problem=lambda x: jnp.sum(x**2), x0=[1, 1], runs=2, epochs=2, out=tmp_path)
    with pytest.raises(je.UsageError, match="probe values was"):
        je.sweep(problem=lambda x: jnp.sum(x**2) * 1.001, x0=[1, 1], runs=2, epochs=2, out=tmp_path)


def test_an_edited_operator_is_refused(tmp_path):
    def stepping(factor):
        return je.Evolution(
            mutation=lambda key, population, state: population.replace(x=factor * population.x)
        )

    je.sweep(stepping(0.5), runs=2, epochs=2, out=tmp_path)
    with pytest.raises(je.UsageError, match=r"mutation.* was"):
        je.sweep(stepping(0.6), runs=2, epochs=2, out=tmp_path)


def test_a_second_writer_and_a_foreign_folder_are_refused(tmp_path):
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(je.UsageError, match="Another sweep"):
        je.sweep(**SETTINGS, out=tmp_path)
    (tmp_path / "thesis.tex").write_text("text")
    for call in (
        lambda: je.sweep(out=tmp_path),
        lambda: je.sweep(out=tmp_path / "thesis.tex"),
        lambda: je.load(tmp_path),
    ):
        with pytest.raises(je.UsageError, match="not a stored sweep"):
            call()


def test_a_full_disk_leaves_the_earlier_results(stored, tmp_path, monkeypatch):
    def fill_up(path, write):
        atomically(path, write if path.suffix == ".json" else half_written)

    def half_written(file):
        file.write(b"half a file")
        raise OSError(errno.ENOSPC, "No space left on device")

    larger, atomically = SETTINGS | {"runs": 50}, store.write_atomically
    with monkeypatch.context() as patch:
        patch.setattr(store, "write_atomically", fill_up)
        with pytest.raises(OSError, match="No space"):
            je.sweep(**larger, out=tmp_path)
    with pytest.warns(UserWarning, match="20 of 100 runs are not finished"):
        partial = je.load(tmp_path)
    assert partial.sel(run=slice(39)).equals(stored)
    assert je.summarize(partial).equals(je.summarize(stored))
    with pytest.warns(UserWarning, match="20 of 100 runs are not finished"):
        pd.testing.assert_frame_equal(je.summarize(tmp_path), je.summarize(stored))
    assert je.sweep(**larger, out=tmp_path).identical(je.sweep(**larger))


def test_damaged_and_newer_files_are_named(stored, tmp_path):
    part = next((tmp_path / "runs").iterdir())
    part.write_bytes(part.read_bytes()[:100])
    with pytest.raises(je.UsageError, match=f"{part.name} is damaged"):
        je.load(tmp_path)
    (tmp_path / "sweep.json").write_text('{"format": "jaxevo-sweep", "format_version": 99}')
    with pytest.raises(je.UsageError, match="upgrade jaxevo"):
        je.load(tmp_path)


def test_a_run_too_large_for_memory_leaves_no_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxevo.sweeps.plan.device_memory", lambda device: 1000)
    with pytest.raises(je.UsageError, match="memory"):
        je.sweep(runs=2, epochs=5, out=tmp_path / "new")
    assert not (tmp_path / "new").exists()

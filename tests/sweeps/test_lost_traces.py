"""Trace samples whose file is gone are computed again."""

import shutil

import pandas as pd
import pytest

import jaxevo as je
from jaxevo.sweeps import executor, running, store

SETTINGS = {"sigma": [0.1, 0.2], "runs": 30, "epochs": 100, "trace": "best", "stride": 7}


def files(folder, kind):
    return sorted((folder / kind).iterdir())


def test_a_damaged_file_is_deleted_as_its_error_advises(tmp_path):
    je.sweep(**SETTINGS | {"runs": 10}, out=tmp_path)
    whole = je.sweep(**SETTINGS, out=tmp_path)
    damaged = files(tmp_path, "traces")[0]
    damaged.write_bytes(damaged.read_bytes()[:100])
    with pytest.raises(je.UsageError, match="Delete it"):
        je.sweep(**SETTINGS, out=tmp_path)
    damaged.unlink()
    assert je.sweep(**SETTINGS, out=tmp_path).identical(whole)
    assert je.load(tmp_path).identical(whole)
    assert je.summarize(tmp_path).runs.tolist() == [30, 30]


def test_load_keeps_the_results_and_tells_of_the_lost_samples(tmp_path):
    whole = je.sweep(**SETTINGS, out=tmp_path)
    shutil.rmtree(tmp_path / "traces")
    with pytest.warns(UserWarning, match="60 finished runs lack trace samples"):
        assert je.load(tmp_path).best_value.equals(whole.best_value)


@pytest.mark.parametrize(
    "asked", [{"runs": 5}, {"runs": 40}, {"sigma": [0.2]}], ids=["fewer", "more", "one cell"]
)
def test_another_request_gets_whole_traces(tmp_path, asked):
    je.sweep(**SETTINGS, out=tmp_path)
    shutil.rmtree(tmp_path / "traces")
    assert je.sweep(**SETTINGS | asked, out=tmp_path).identical(je.sweep(**SETTINGS | asked))
    assert (
        not pd.concat(map(pd.read_parquet, files(tmp_path, "runs")))
        .duplicated(["cell", "run"])
        .any()
    )


@pytest.mark.parametrize("limit", [{"epochs": 98}, {"epochs": 0}, {"epochs": None, "budget": 999}])
def test_whole_traces_are_not_computed_again(tmp_path, monkeypatch, limit):
    je.sweep(**SETTINGS | limit, out=tmp_path)
    monkeypatch.setattr(running, "execute", lambda *_: pytest.fail("A run was repeated."))
    je.sweep(**SETTINGS | limit, out=tmp_path)


def test_a_saved_run_whose_earlier_samples_are_lost_starts_again(tmp_path, monkeypatch):
    settings = SETTINGS | {"sigma": 0.1, "runs": 4, "epochs": 3000, "early_stop": False}
    save = running.checkpoints.save

    def save_and_stop(writer, name, lanes):
        save(writer, name, lanes)
        if len(lanes.epochs):
            raise OSError("stopped")

    with monkeypatch.context() as patch:
        patch.setattr(executor, "CHECKPOINT_SECONDS", 0)
        patch.setattr(running.checkpoints, "save", save_and_stop)
        with pytest.raises(OSError, match="stopped"):
            je.sweep(**settings, out=tmp_path)
    assert files(tmp_path, store.CHECKPOINTS)
    shutil.rmtree(tmp_path / "traces")
    assert je.sweep(**settings, out=tmp_path).identical(je.sweep(**settings))

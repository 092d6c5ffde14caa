"""Files of format version 1, which every release must open, whole or with a clear error.

The files in `stored/1` are never made again. A new format gets a folder of its own beside it.
"""

import contextlib
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxevo as je
from jaxevo import fdi, models
from jaxevo.models import storage

STORED = Path(__file__).parent / "stored" / "1"
LOADERS = {"sweep": je.load, "plant.model": models.load, "plant.detector": fdi.load}
FILES = sorted(
    f.relative_to(STORED) for f in STORED.rglob("*") if f.is_file() and f.suffix != ".csv"
)


def test_a_stored_sweep_opens_whole():
    results = je.load(STORED / "sweep")
    names = ["best_value", "epochs_run", "evaluations", "success"]
    found = results[names].assign(
        x=results.best_x.sum("coordinate"), trace=results.trace_best.sum("epoch")
    )
    found = found.to_dataframe()[[*names, "x", "trace"]].reset_index()
    pd.testing.assert_frame_equal(found, pd.read_csv(STORED / "sweep.csv"), check_dtype=False)


def test_a_stored_model_of_every_family_answers_as_it_did():
    model, log = models.load(STORED / "plant.model"), pd.read_csv(STORED / "plant.csv")
    assert len({type(one.network) for one in model.alternatives}) == 8
    for point in range(len(model.front)):
        np.testing.assert_allclose(model.pick(point).simulate(log), log[f"point {point}"], 1e-8)
    np.testing.assert_allclose(model.predict(log, log.h2, 3), log.predicted, 1e-4)


def test_a_stored_detector_answers_as_it_did():
    log = pd.read_csv(STORED / "plant.csv", keep_default_na=False)
    table = fdi.load(STORED / "plant.detector").run(log)
    np.testing.assert_allclose(table.score, log.score, 1e-3, 1e-2)
    assert table.suspect.tolist() == log.suspect.tolist()
    assert set(table.suspect) >= {"", "leak"}


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.parts[min(1, len(file.parts) - 1)])
@settings(max_examples=60)
@given(st.integers(0, 2**32))
def test_a_damaged_file_gets_a_clear_error_and_never_other_numbers(file, seed):
    random, content = np.random.default_rng(seed), (STORED / file).read_bytes()
    place, new = (
        random.integers(len(content)),
        random.choice(list(b'0159-.,"[{ax\0\xff')).astype("u1").tobytes(),
    )
    kinds = content[:place], content[:place] + new + content[place + 1 :], random.bytes(200)
    whole = LOADERS[name := file.parts[0]](STORED / name)
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(je.UsageError):
        shutil.copytree(STORED, folder, dirs_exist_ok=True)
        Path(folder, file).write_bytes(kinds[random.choice(3, p=[0.15, 0.8, 0.05])])
        opened = LOADERS[name](Path(folder, name))
        assert opened.identical(whole) if name == "sweep" else repr(opened) == repr(whole)


@pytest.mark.parametrize(
    "content", [{}, [], {"generators": 3, "dynamics": {"network": {"kind": "Path"}}}]
)
def test_a_foreign_file_is_named_as_one(tmp_path, content):
    for kind, load in {"model": models.load, "detector": fdi.load}.items():
        storage.save(tmp_path / kind, kind, 1, content, False)
        storage.save(tmp_path / f"new {kind}", kind, 2, content, False)
        other = STORED / ("plant.detector" if kind == "model" else "plant.model")
        for file, cause in {
            tmp_path / kind: "cannot be read",
            tmp_path / f"new {kind}": "upgrade",
            other: "it holds a",
        }.items():
            with pytest.raises(je.UsageError, match=cause):
                load(file)

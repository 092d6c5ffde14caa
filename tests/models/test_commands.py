"""`jaxevo plant`, `identify`, `simulate` and `show`."""

from pathlib import Path

import numpy as np
import pandas as pd

from jaxevo import models

IDENTIFY = "identify train.csv --inputs U --outputs y --family linear --out m.model"


def test_from_a_log_to_predictions(jaxevo):
    assert jaxevo("plant narendra --samples 400 --out train.csv")[0] == 0
    assert jaxevo("plant narendra --samples 300 --seed 1 --out test.csv")[0] == 0
    code, text = jaxevo(f"{IDENTIFY} --test test.csv")
    assert code == 0
    assert all(
        words in text for words in ("100 held-out samples of 400", "linear model", "1 step ahead")
    )
    assert all(
        Path(f"m.model.{kind}.png").read_bytes()[1:4] == b"PNG" for kind in ("fit", "structure")
    )

    model, test = models.load("m.model"), pd.read_csv("test.csv")
    for options, expected in (
        ("--warmup 20", model.simulate(test.u, test.y[:20])),
        ("--horizon 2", model.predict(test.u, test.y, 2)),
    ):
        code, text = jaxevo(f"simulate m.model test.csv {options} --out out.csv")
        assert (code, "free run" in text) == (0, True)
        pd.testing.assert_frame_equal(pd.read_csv("out.csv"), expected.to_frame())

    test.rename(columns={"u": "pump"}).drop(columns="y").to_csv("inputs.csv", index=False)
    assert jaxevo("simulate m.model inputs.csv --inputs pump --out out.csv")[0] == 0
    np.testing.assert_allclose(pd.read_csv("out.csv").y, model.simulate(test.u))
    assert (
        "Unknown column 'y'"
        in jaxevo("simulate m.model inputs.csv --inputs pump --warmup 5 --out out.csv")[1]
    )
    assert "Sample time: 1" in jaxevo("show m.model --pick 0 --out other.model")[1]

    before = {path: path.read_bytes() for path in Path().iterdir()}
    for command, message in (
        (IDENTIFY, "m.model exists"),
        ("simulate m.model test.csv --out train.csv", "train.csv exists"),
        ("simulate m.model test.csv --out test.csv --overwrite", "is being read"),
        ("plant cubic --out train.csv", "train.csv exists"),
        ("simulate train.csv test.csv", "not a jaxevo model"),
        ("identify nowhere.csv --inputs u --outputs y --out new.model", "no file nowhere.csv"),
    ):
        code, text = jaxevo(command)
        assert (code, message in text) == (2, True)
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


def test_a_name_stays_text_in_a_spreadsheet_and_a_plot(jaxevo):
    log = models.plants.Narendra().log(400).rename(columns={"y": "=SUM(A1)$^$"})
    log.to_csv("train.csv", index=False)
    assert jaxevo(IDENTIFY.replace("--outputs y", "--outputs 3"))[0] == 0
    assert jaxevo("simulate m.model train.csv --out out.csv --plot fit.svg")[0] == 0
    assert Path("out.csv").read_text().startswith("'=SUM(A1)")

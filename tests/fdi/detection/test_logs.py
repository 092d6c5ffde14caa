"""Detectors read a log as models do, whether it comes whole or row by row."""

import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import jaxevo as je
from jaxevo import fdi, models

pytestmark = pytest.mark.filterwarnings("ignore::jaxevo.models.DataWarning")


def log_of(rows, seed=1, start="2024-10-27 01:50"):
    u, noise = np.random.default_rng(seed).normal(size=(2, rows))
    stamps = pd.date_range(start, periods=rows, freq="2min")
    return pd.DataFrame({"time": stamps, "u": u, "y": lfilter([0, 1], [1, -0.8], u) + noise / 50})


LOG = log_of(70)


@pytest.fixture(scope="module")
def detector():
    return fdi.fit_detector(log_of(600, 0), 0.001, inputs="u", generators="linear")


def row_by_row(detector, log):
    stream = detector.stream()
    return pd.concat([stream.run(log.iloc[[k]]) for k in range(len(log))])


def retimed(seconds, name="time"):
    return LOG.drop(columns="time").assign(**{name: seconds})


def notes_of(action):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        action()
    return [str(warning.message) for warning in caught]


K = np.arange(len(LOG))
REFUSED = {
    "every fifth row": (log_of(350)[::5], "sampled every 600, where 120"),
    "a tenth slower": (retimed(132 * K), "sampled every 132, where 120"),
    "going back": (pd.concat([LOG[:30], LOG[20:]]), "row 20: the time stamp goes back"),
    "rows exchanged": (LOG.iloc[[*range(40), 41, 40]], "row 40: the time stamp goes back"),
    "going back, under t": (retimed(120 * (K % 40), "t"), "row 40: the time stamp goes back"),
    "faster, under t": (retimed(60 * K, "t"), "sampled every 60, where 120"),
    "slower, in Unix time": (retimed(1.7e9 + 240 * K, "x"), "sampled every 240, where 120"),
    "no stamp": (LOG.assign(time=LOG.time.drop(30)), "row 30.* not a time stamp"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_models_detectors_and_streams_refuse_alike(detector, case):
    log, cause = REFUSED[case]
    with pytest.raises(je.UsageError, match=cause):
        models.read_records(log, "u", "y", sample_time=120)
    with pytest.raises(je.UsageError, match=cause):
        detector.run(log)
    with pytest.raises(je.UsageError, match=cause):
        row_by_row(detector, log)


def test_a_sample_time_that_changes_on_the_way_is_refused(detector):
    log = log_of(300).iloc[[*range(100), *range(100, 250, 5)]]
    for run in (detector.run, lambda log: row_by_row(detector, log)):
        with pytest.raises(je.UsageError, match="in part sampled every 600"):
            run(log)


HOUR = pd.Timedelta(hours=1)
REPAIRED = {
    "a repeated row": pd.concat([LOG[:30], LOG[29:]]),
    "a stamp twice": pd.concat([LOG[:30], LOG[30:31].assign(u=LOG.u[29]), LOG[30:]]),
    "an hour back": LOG.assign(time=LOG.time - HOUR * (K // 35)),
    "skipped rows": LOG.drop([20, 40, 41, 42]),
    "a gap": LOG.drop(range(20, 40)),
    "a status": LOG.assign(y=LOG.y.astype(str).where(K != 30, "Bad")),
    "a week later, in two columns": LOG.assign(
        time=LOG.time.dt.strftime("%T"), date=np.where(K < 30, "27.10.2024", "03.11.2024")
    ),
}


@pytest.mark.parametrize("case", REPAIRED)
def test_models_detectors_and_streams_repair_alike(detector, case):
    log = REPAIRED[case]
    notes = notes_of(lambda: models.read_records(log, "u", "y"))
    assert len(notes) == 1
    assert notes_of(lambda: detector.run(log)) == notes
    whole, pieces = detector.run(log), []
    (note,) = notes_of(lambda: pieces.append(row_by_row(detector, log)))
    assert re.sub(r"of \d+", "", note) == re.sub(r"of \d+", "", notes[0])
    pd.testing.assert_frame_equal(pieces[0], whole, rtol=1e-9)
    assert not whole.alarm.any()


@pytest.mark.parametrize("case", ["a repeated row", "a stamp twice", "an hour back"])
def test_a_repaired_log_scores_as_the_clean_one(detector, case):
    scores = detector.run(REPAIRED[case]).score.groupby(level=0).last()
    np.testing.assert_allclose(scores, detector.run(LOG).score, rtol=1e-9)


def test_stamps_that_lack_digits_change_no_score(detector):
    coarse = LOG.assign(time=LOG.time.dt.floor("10min"))
    for scores in (detector.run(coarse), row_by_row(detector, coarse)):
        pd.testing.assert_frame_equal(scores, detector.run(LOG), rtol=1e-9)


def test_newest_first_is_fitted_and_run_forwards(detector):
    backwards = fdi.fit_detector(log_of(600, 0)[::-1], 0.001, inputs="u", generators="linear")
    pd.testing.assert_frame_equal(backwards.run(LOG[::-1]), detector.run(LOG)[::-1])
    with pytest.raises(je.UsageError, match="goes back"):
        row_by_row(detector, LOG[::-1])


def test_a_stream_goes_on_after_a_row_that_it_refused(detector):
    stream = detector.stream()
    stream.run(LOG[:30])
    with pytest.raises(je.UsageError, match="goes back"):
        stream.run(LOG.iloc[10].to_dict())
    pd.testing.assert_frame_equal(stream.run(LOG[30:]), detector.run(LOG)[30:], rtol=1e-9)


def test_a_total_is_watched_and_a_row_for_each_tag_is_read():
    log = log_of(200)
    total = 1.6e9 + np.cumsum(100 + log.u)
    assert fdi.fit_detector(log[["y"]].assign(total=total), generators="linear").outputs == [
        "y",
        "total",
    ]
    tagged = log.melt("time", var_name="tag")
    assert fdi.fit_detector(tagged, generators="linear").outputs == ["u", "y"]


def test_commands_and_functions_take_an_encoding_and_a_sheet(jaxevo, detector):
    log = log_of(150).rename(columns={"y": "Уровень"})
    Path("log.csv").write_bytes(log.to_csv(index=False).encode("cp1251"))
    for command in (
        "monitor fit log.csv --outputs Уровень --generators linear --out d",
        "monitor run d log.csv",
    ):
        assert (jaxevo(command)[0], jaxevo(f"{command} --encoding cp1251")[0]) == (2, 0)
    with pd.ExcelWriter("log.xlsx") as workbook:
        LOG[:20].to_excel(workbook, sheet_name="A", index=False)
        LOG.to_excel(workbook, sheet_name="B", index=False)
    np.testing.assert_allclose(detector.run("log.xlsx", sheet="B").score, detector.run(LOG).score)


def test_a_stream_takes_all_the_tags_of_a_stamp_together(detector):
    tagged = LOG.melt("time", var_name="tag").sort_values("time", kind="stable")
    stream = detector.stream()
    pieces = pd.concat([stream.run(tagged[k : k + 10]) for k in range(0, 60, 10)])
    np.testing.assert_allclose(pieces.score, detector.run(LOG).score[:30], rtol=1e-9)
    stream.run(tagged[60:71])
    with pytest.raises(je.UsageError, match="all the tags of a time stamp in one piece"):
        stream.run(tagged[71:80])


def test_slow_inputs_do_not_thin_the_watched_tags():
    log = log_of(400)
    slow = log[::2].drop(columns="y").assign(v=lambda log: log.u**2).melt("time", var_name="tag")
    tagged = pd.concat([slow, log[["time", "y"]].melt("time", var_name="tag")])
    detector = fdi.fit_detector(tagged, inputs=["u", "v"], generators="linear")
    assert detector.layout.sample_time == 120


def test_a_signal_that_is_missing_too_often_to_judge_is_named(detector):
    log = LOG.assign(u=LOG.u.where(K % 2 == 0))
    for run in (detector.run, lambda log: row_by_row(detector, log)):
        (note,) = notes_of(lambda run=run: run(log))
        assert note.startswith("u is missing again and again")

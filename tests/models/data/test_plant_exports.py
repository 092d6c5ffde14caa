"""What historians, PLCs and instruments add to a log: flags, codes and their own kinds of time."""

import numpy as np
import pandas as pd
import pytest

import jaxevo as je
from jaxevo import fdi, models
from jaxevo.models.data.records import paired
from tests.models.data.logs import LOG, K, assert_is_the_log, moments, read, saved, timed

DATED = timed("time", moments(60))
IS_BAD = K % 50 == 9
WITH_HOLES = LOG.assign(y=LOG.y.mask(IS_BAD))
QUALITY = np.where(IS_BAD, "Bad", "Good")
QUARTERS = moments(0.25, "2024-03-11 08:00:00.5")
MILLISECONDS = timed("Time", QUARTERS.strftime("%T")).assign(Millitm=QUARTERS.microsecond // 1000)


def by_tag(table):
    return table.melt("time", var_name="tag")


@pytest.mark.parametrize(
    ("form", "step"),
    [
        ("%d%b%Y:%T", 60),
        ("%d%b%y:%T", 3600),
        ("[%d/%b/%Y:%T +0100]", 60),
        ("%F %Hh%M", 60),
        ("%d/%m/%Y %H.%M", 900),
        ("%F %I %p", 3600),
        ("DT#%F-%T", 1),
        ("TOD#%T", 1),
        ("T#%Mm%Ss", 1),
        ("%Y_%m_%d_%H_%M_%S", 5),
        ("%Y:%m:%d %T", 5),
        ("%Y年%m月%d日 %T", 60),
        ("'%F %T'", 2),
        ('="%F %T"', 2),
    ],
)
def test_rarer_spellings_give_the_sample_time(form, step, tmp_path):
    assert_is_the_log(read(saved(tmp_path, timed("time", moments(step).strftime(form)))), step)


@pytest.mark.parametrize(
    "stamps",
    [638_450_000_000_000_000 + K * 6e8, 133_540_000_000_000_000 + K * 6e8, 2_460_375.5 + K / 1440],
)
def test_windows_ticks_and_julian_days_are_dates(stamps):
    assert_is_the_log(read(timed("time", stamps)), 60)


@pytest.mark.parametrize(("rate", "digits"), [(30, 2), (3, 1), (300, 3), (128, 3), (40, 2)])
def test_rounded_stamps_are_even(rate, digits):
    data = read(timed("time", np.round(K / rate, digits)))
    np.testing.assert_array_equal(data.records[0].y[:, 0], LOG.y)
    assert data.sample_time == pytest.approx(1 / rate, rel=0.002)


@pytest.mark.parametrize("cut", [np.round, np.floor])
@pytest.mark.parametrize("step", [1.3, 1.4, 1.75, 2.25, 7.5])
def test_stamps_in_whole_seconds_give_the_true_sample_time(step, cut):
    seconds = pd.to_timedelta(cut(K * step + 1e-9), "s")
    data = read(timed("time", (pd.Timestamp("2024-03-11") + seconds).strftime("%F %T")))
    np.testing.assert_array_equal(data.records[0].y[:, 0], LOG.y)
    assert data.sample_time == pytest.approx(step, rel=0.005)


def test_a_regular_loss_is_bridged_and_its_other_reading_named():
    data = read(timed("time", K)[K % 5 != 3].assign(time=lambda log: moments(1)[log.time]))
    assert data.sample_time == 1
    assert len(data.records[0].y) == len(LOG)
    assert any("every 1.25" in note for note in data.notes)


def in_whole_seconds(seconds):
    return timed("time", pd.Timestamp("2024-03-11") + pd.to_timedelta(np.floor(seconds), "s"))


@pytest.mark.parametrize(("step", "jitter"), [(0.75, 0), (0.96, 0), (1, 0.03), (2, 0.03)])
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_whole_seconds_near_the_sample_time_lose_no_row(step, jitter, seed):
    data = read(in_whole_seconds(K * step + np.random.default_rng(seed).normal(0, jitter, len(K))))
    np.testing.assert_array_equal(data.records[0].y[:, 0], LOG.y)
    assert data.sample_time == pytest.approx(step, rel=0.005)


def test_lost_rows_are_counted_among_jittery_whole_seconds():
    log = in_whole_seconds(K + np.random.default_rng(0).normal(0, 0.03, len(K)))
    (record,) = read(log.drop([50, 120, 121])).records
    assert (len(record.y), np.isnan(record.y).sum()) == (len(LOG), 3)


def test_uneven_stamps_that_repeat_are_not_spread():
    times = np.cumsum(np.where(K % 20 == 7, 0, 1 + 0.4 * np.sin(K)))
    notes = " ".join(read(timed("time", times)).notes)
    assert "later row holds" in notes
    assert "interpolated" in notes


def test_many_skipped_rows_may_be_rounded_stamps():
    (note,) = read(in_whole_seconds(K * 1.3).drop(range(10, 200, 17))).notes
    assert "If instead the stamps lack digits" in note


@pytest.mark.filterwarnings("ignore::jaxevo.models.DataWarning")
@pytest.mark.parametrize("step", [0.75, 0.96, 1.3, 2.25])
def test_a_stream_takes_rounded_stamps_as_the_whole_log_does(step):
    log = in_whole_seconds(K * step)
    detector = fdi.fit_detector(log, generators="linear")
    whole, stream = detector.run(log), detector.stream()
    without_time = detector.run(LOG)
    np.testing.assert_allclose(whole.score, without_time.score, rtol=1e-4, atol=1e-6)
    pieces = pd.concat([stream.run(log[k : k + 1]) for k in range(80)])
    np.testing.assert_allclose(pieces.score, whole.score[:80], rtol=1e-4, atol=1e-6)


def test_a_column_may_divide_the_stamps(tmp_path):
    assert_is_the_log(read(saved(tmp_path, MILLISECONDS)), 0.25)
    hours = timed("Date", moments(3600).strftime("%F")).assign(Hour=K % 24 + 1)
    assert_is_the_log(read(saved(tmp_path, hours)), 3600)


def test_milliseconds_beside_distinct_stamps_are_a_signal():
    assert_is_the_log(read(timed("time", moments(1)).assign(ms=K * 377 % 900)), 1)


def test_the_time_may_be_one_level_of_the_index():
    assert_is_the_log(read(DATED.assign(run=1).set_index(["time", "run"])), 60)


@pytest.mark.parametrize("name", ["y_Quality", "Y.status", "y (quality)", "y Q"])
def test_a_value_of_bad_quality_is_missing(name, tmp_path):
    table = DATED.assign(y=LOG.y.mask(IS_BAD, 0), **{name: QUALITY})
    assert_is_the_log(read(saved(tmp_path, table)), 60, "quality is bad", WITH_HOLES)


def test_a_bad_opc_code_is_missing_and_another_zero_is_not():
    table = DATED.assign(y_quality=np.where(IS_BAD, 0, 192))
    assert_is_the_log(read(table), 60, "quality is bad", WITH_HOLES)
    assert_is_the_log(read(DATED.assign(y_quality=0)), 60)


def test_the_quality_of_something_else_clears_nothing():
    assert_is_the_log(read(DATED.assign(product_quality=QUALITY)), 60)


def test_a_quality_that_names_no_signal_is_pointed_out():
    assert_is_the_log(read(DATED.assign(Quality=QUALITY)), 60, "not in which signal")


def test_a_temperature_that_ramps_is_not_the_time():
    assert_is_the_log(read(LOG.assign(T=20 + 0.5 * K)), None)


@pytest.mark.parametrize(("good", "bad"), [("Good", "Bad_CommFailure"), (192, 24)])
def test_a_tag_of_bad_quality_is_missing(good, bad, tmp_path):
    table = by_tag(DATED).assign(Quality=np.where(np.append(K < 0, IS_BAD), bad, good))
    assert_is_the_log(read(saved(tmp_path, table)), 60, "quality is bad", WITH_HOLES)


@pytest.mark.parametrize("code", [-9999, -999.99, -999.25, 32767, 9.9e37, -3.402823e38])
def test_a_code_for_no_value_is_missing(code):
    table = DATED.assign(y=LOG.y.mask(IS_BAD, code))
    assert_is_the_log(read(table), 60, "far from its other values", WITH_HOLES)


def test_a_signal_may_reach_such_a_code():
    log = pd.DataFrame({"u": 32767.0 * (LOG.u > 0), "y": np.minimum(9000 + 500 * LOG.y, 9999)})
    assert_is_the_log(read(log), log=log)


@pytest.mark.filterwarnings("ignore::jaxevo.models.DataWarning")
def test_a_detector_reads_flags_codes_and_milliseconds_alike():
    flagged = MILLISECONDS.assign(y=LOG.y.mask(IS_BAD, 50), y_quality=QUALITY)
    detector = fdi.fit_detector(flagged.assign(u=LOG.u.mask(K == 70, -9999)), generators="linear")
    assert "Detector of u, y." in detector.describe()
    assert any("-9999" in note for note in detector.notes)
    whole, stream = detector.run(flagged), detector.stream()
    assert not whole.alarm[IS_BAD].any()
    pieces = pd.concat([stream.run(flagged[k : k + 1]) for k in range(30)])
    np.testing.assert_allclose(pieces.score, whole.score[:30], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("time u y", "time y u"),
        ("time u y", "time z u y"),
        ("time u y z", "time u y"),
        ("u y", "y u"),
    ],
)
def test_a_change_of_columns_is_refused(before, after, tmp_path):
    table = timed("time", K).assign(z=1.5)
    parts = [table[:100][before.split()], table[100:][after.split()]]
    with pytest.raises(je.UsageError, match="line 102 names other columns than line 1"):
        read(saved(tmp_path, "".join(part.to_csv(index=False) for part in parts)))


@pytest.mark.parametrize("names", [("u Time", "y Time"), ("t1", "t2"), ("time_u", "time_y")])
def test_a_time_for_each_signal_must_agree(names):
    table = pd.DataFrame({names[0]: moments(60), "u": LOG.u, names[1]: moments(60), "y": LOG.y})
    assert_is_the_log(read(table), 60)
    table[names[1]] += pd.Timedelta(minutes=10)
    with pytest.raises(je.UsageError, match="different times, in columns 1 and 3"):
        read(table)


def test_a_signal_before_another_is_not_its_time():
    assert_is_the_log(read(pd.DataFrame({"t": K, "u": LOG.u, "T1": LOG.u * 3, "y": LOG.y})), 1)
    assert_is_the_log(read(pd.DataFrame({1: moments(60), 2: LOG.u, 3: K, 4: LOG.y}), 2, 4), 60)


def test_sums_without_a_label_are_no_sample(tmp_path):
    log = LOG + 20
    content = log.to_csv(index=False) + f"\n{log.u.sum():.3f},{log.y.sum():.4f}\n"
    assert_is_the_log(read(saved(tmp_path, content)), log=log)


@pytest.mark.parametrize("order", [1, -1])
def test_tags_pass_the_end_of_summer_time(order):
    local = moments(900, "2024-10-26 12:00+02:00").tz_convert("Europe/Berlin").tz_localize(None)
    assert_is_the_log(read(by_tag(timed("time", local))[::order]), 900, "goes back an hour")


def test_a_wincc_archive(tmp_path):
    table = by_tag(DATED.assign(time=moments(60).strftime("%d.%m.%Y %T")))[["tag", "time", "value"]]
    table = table.set_axis(["VarName", "TimeString", "VarValue"], axis=1).assign(Validity=1)
    content = table.to_csv(sep=";", decimal=",", index=False) + '"$RT_COUNT$";401;;\n'
    assert_is_the_log(read(saved(tmp_path, content)), 60)


def test_a_labview_file_has_its_header_after_the_settings(tmp_path):
    settings = "Channels\t2\t\nY_Unit_Label\tVolts\tVolts\n***End_of_Header***\t\t\n"
    path = saved(tmp_path, settings + timed("X_Value", K / 1000).to_csv(sep="\t", index=False))
    assert list(models.read_table(path)) == ["X_Value", "u", "y"]
    assert_is_the_log(read(path), 0.001)


@pytest.mark.parametrize("delimiter", " \t,")
def test_row_names_of_r(delimiter, tmp_path):
    rows = ['"time" "u" "y"', *(f'"{k + 1}" {k / 2} {u} {y}' for k, u, y in LOG.itertuples())]
    assert_is_the_log(read(saved(tmp_path, "\n".join(rows).replace(" ", delimiter))), 0.5)


def test_series_are_paired_by_their_stamps():
    log = DATED.set_index("time")
    assert_is_the_log(paired(log.u, log.y[::-1]), 60)
    with pytest.warns(models.DataWarning, match="different time stamps"):
        paired(log.u[10:], log.y[:-10])


@pytest.mark.slow
def test_first_outputs_of_a_log_that_is_newest_first():
    log = DATED.set_index("time")
    model = models.identify(log.u, log.y, "linear", "quick")
    later = log[20:]
    np.testing.assert_allclose(model.simulate(later[::-1], later.y[:30]), later.y[::-1], atol=0.01)
    with pytest.warns(models.DataWarning, match="no output for the oldest row"):
        model.simulate(later[::-1], later.y[::-1][:30])


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("y.StatusCode", 0, 0x80310000),
        ("y.Quality", "0xC0", "0x18"),
        ("y_status", 128, 0),
        ("y.Validity", 1, 0),
        ("y valid", True, False),
    ],
)
def test_other_codes_of_quality(name, good, bad):
    log = DATED.assign(**{name: np.where(IS_BAD, bad, good)}).rename(columns={"y": "y.Value"})
    assert_is_the_log(read(log, outputs="y.Value"), 60, "quality is bad", WITH_HOLES)


@pytest.mark.parametrize("codes", [(-9999, -32768), (-9999, -9998), (9999, 65535)])
def test_several_codes_for_no_value(codes):
    log = DATED.assign(y=LOG.y.mask(IS_BAD, np.where(K < 100, *codes)))
    np.testing.assert_array_equal(read(log).records[0].y[:, 0], WITH_HOLES.y)


@pytest.mark.filterwarnings("ignore::jaxevo.models.DataWarning")
def test_a_detector_watches_a_status_but_not_a_quality():
    log = DATED.assign(
        y=LOG.y.mask(IS_BAD, 50), y_quality=np.where(IS_BAD, 0, 192), u_status=K // 7 % 2
    )
    detector = fdi.fit_detector(log, inputs="u", generators="linear")
    assert detector.outputs == ["y", "u_status"]
    assert detector.run(log.assign(y=log.y + (K >= 150))).alarm[150:].mean() > 0.5

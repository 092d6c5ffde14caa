"""Which column is the time, what its stamps mean, and what is done about their faults."""

import numpy as np
import pandas as pd
import pytest

import jaxevo as je
from tests.models.data.logs import LOG, ROWS, K, assert_is_the_log, moments, read, saved, timed

UNIX = 1_710_115_200
NOISE = np.random.default_rng(1).normal(size=ROWS)


@pytest.mark.parametrize(
    ("name", "stamps", "step", "note"),
    [
        ("Local Time", moments(900).strftime("%d/%m/%Y %H:%M"), 900, None),
        ("Zeit", moments(900).strftime("%d.%m.%Y %H:%M"), 900, None),
        ("Zeit", K / 2, 0.5, None),
        ("ts", UNIX + 10 * K, 10, None),
        ("epoch_ms", 1000 * UNIX + 250 * K, 0.25, None),
        ("", moments(60).strftime("%Y-%m-%d %H:%M"), 60, None),
        ("", UNIX + 10 * K, 10, "taken for the time"),
        ("", K / 2, 0.5, "taken for the time"),
        ("recorded", moments(86400).strftime("%Y-%m-%d"), 86400, None),
        ("when", moments(60).strftime("%b %d, %Y %I:%M %p"), 60, None),
        ("x", 10**9 * (UNIX + K), 1, "taken for the time"),
        ("Messzeit [s]", 2 * K, 2, "taken for the time"),
        ("Aika", moments(60, "2024-03-11 23:00").strftime("%H:%M"), 60, None),
    ],
)
def test_newest_first_under_any_name(name, stamps, step, note, tmp_path):
    assert_is_the_log(read(saved(tmp_path, timed(name, stamps)[::-1])), step, note)


def test_an_index_of_times_is_the_time():
    assert_is_the_log(read(timed("time", K / 2).set_index("time")[::-1]), 0.5)
    assert_is_the_log(read(LOG.rename_axis("time")[::-1]), 1)
    assert_is_the_log(read(LOG.set_axis(moments(60).astype(str))[::-1]), 60)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("ramp", 0.1 * K),
        ("count", K),
        ("total [m3]", np.cumsum(1 + 0.1 * NOISE)),
        ("energy", 1.6e9 + np.cumsum(100 + NOISE)),
        ("tank", 50 - 0.1 * K),
        ("T", 80 * np.exp(-K / 300)),
        ("cycle time [s]", 12 + NOISE),
        ("time remaining", ROWS - K),
        ("odometer", 45_000 + 0.25 * K),
        ("calibrated", ["2023-01-05"] * ROWS),
    ],
)
def test_a_signal_is_not_taken_for_the_time(name, values, tmp_path):
    assert_is_the_log(read(saved(tmp_path, LOG.assign(**{name: values}))))


def test_a_chosen_signal_is_never_the_time():
    table = pd.DataFrame({"time": UNIX - 10.0 * K, "y": LOG.y})
    assert_is_the_log(read(table, "time"), log=table)


def test_a_first_column_that_counts_down_needs_a_decision(tmp_path):
    table = timed("Sample no", K).assign(state="running")[::-1]
    with pytest.raises(je.UsageError, match="Sample no, counts down"):
        read(table)
    assert_is_the_log(read(table, time="Sample no"), 1)
    assert_is_the_log(read(saved(tmp_path, table), time=False), log=LOG[::-1])


@pytest.mark.parametrize(
    ("stamps", "step"),
    [
        ([f"{k // 120:02}:{k / 2 % 60:04.1f}" for k in K], 0.5),
        (moments(10).strftime("%Y%m%d%H%M%S"), 10),
        (moments(1, "2024-03-11 12:00").strftime("%H%M%S"), 1),
        ([f"{k // 4}:{k % 4 * 15:02}:00" for k in K], 900),
        (pd.to_timedelta(K, "s").astype(str), 1),
        (moments(10).strftime("%Y%m%dT%H%M%S"), 10),
        (moments(60, "2024-07-01").strftime("%Y-%m-%d %H:%M:%S CEST"), 60),
        (45_362 + K / 96, 900),
        (moments(900, "2024-10-26").tz_localize("UTC").tz_convert("CET").strftime("%F %R %Z"), 900),
        (moments(900, "2024-10-26").tz_localize("UTC").tz_convert("CET").astype(str), 900),
        (moments(60, "2024-03-11 23:00").strftime("%a %b %d %H:%M:%S %Y"), 60),
        (moments(0.1).strftime("%d-%b-%y %H:%M:%S,%f").str[:-3], 0.1),
        (moments(3600, "2024-03-01").strftime("%d/%m/%y %H:%M"), 3600),
        (moments(10).strftime("%Y-%m-%d_%H-%M-%S"), 10),
        (moments(0.5, "2024-03-11 00:59").strftime("%M:%S.%f").str[:-5], 0.5),
        ((45_362 + K / 1440).round(5), 60),
        (739_322 + K / 24, 3600),
        ([f"{k / 2} sec" for k in K], 0.5),
        (moments(10, "2024-03-11 23:50").strftime("%H%M%S"), 10),
        ([f"{k // 24}.{k % 24:02}:00:00" for k in K], 3600),
    ],
    ids=range(20),
)
def test_stamps_are_read_in_seconds(stamps, step, tmp_path):
    assert_is_the_log(read(saved(tmp_path, timed("time", stamps))), step)


def test_an_ambiguous_unit_is_named(tmp_path):
    digits = moments(1).strftime("%H%M%S")
    with pytest.raises(je.UsageError, match="ambiguous"):
        read(saved(tmp_path, timed("time", digits)))
    assert_is_the_log(read(saved(tmp_path, timed("HHMMSS", digits))), 1)
    stopwatch = moments(1).strftime("%M:%S")
    assert_is_the_log(read(timed("time", stopwatch)), 60, "ambiguous")
    assert_is_the_log(read(timed("time [mm:ss]", stopwatch)), 1)


def test_a_sample_time_may_be_in_the_columns_own_unit():
    assert_is_the_log(read(timed("time", 1000 * UNIX + 250 * K), sample_time=250), 250)


@pytest.mark.parametrize(
    ("name", "stamps", "step"),
    [("Time_Stamp", moments(900).strftime("%d/%m/%Y %H:%M"), 900), ("Sample no", K, None)],
)
def test_outages_divide_the_log(name, stamps, step, tmp_path):
    data = read(saved(tmp_path, timed(name, stamps).drop([*range(50, 70), *range(120, 150)])))
    assert (data.sample_time, [len(record) for record in data.records]) == (step, [50, 50, 50])


@pytest.mark.parametrize(
    "forms",
    [
        {"Date": "%Y-%m-%d", "Time": "%H:%M:%S"},
        {"Uhrzeit": "%H:%M", "Datum": "%d.%m.%Y"},
        {"a": "%m/%d/%Y", "b": "%I:%M:%S %p"},
        {"date": "%Y%m%d", "time": "%H%M%S"},
        {"date": "%d %b %Y", "time": "%H%M"},
        {"Year": "%Y", "Month": "%m", "Day": "%d", "Hour": "%H", "Minute": "%M"},
    ],
    ids=range(6),
)
def test_a_date_and_a_time_are_one_stamp(forms, tmp_path):
    stamps = moments(900) + pd.to_timedelta(7 * (K >= 120), "D")
    table = LOG.assign(**{name: stamps.strftime(form) for name, form in forms.items()})
    data = read(saved(tmp_path, table))
    assert (data.sample_time, [len(record) for record in data.records]) == (900, [120, 80])


@pytest.mark.parametrize(
    ("start", "step", "zone", "note"),
    [
        ("2024-10-26", 900, "CET", "goes back an hour"),
        ("2024-11-01", 3600, "America/New_York", "goes back an hour"),
        ("2024-03-30", 900, "CET", "skips an hour"),
        ("2024-10-27 00:59", 1, "CET", "goes back an hour"),
    ],
)
@pytest.mark.parametrize("direction", [1, -1])
def test_local_time_may_change_by_an_hour(start, step, zone, note, direction):
    local = moments(step, start).tz_localize("UTC").tz_convert(zone).tz_localize(None)
    assert_is_the_log(read(timed("time", local)[::direction]), step, note)


def test_of_a_stamp_before_and_after_a_step_the_later_row_holds():
    table = timed("time", K)
    before = table.iloc[[80]].assign(u=table.u[79])
    assert_is_the_log(read(pd.concat([table[:80], before, table[80:]])), 1, "repeat a time stamp")


def test_the_row_before_a_step_at_the_start_is_kept():
    assert_is_the_log(read(timed("time", np.maximum(K - 1, 0))), 1, "repeat a time stamp")


def test_stamps_that_lack_their_seconds_are_spread():
    stamps = moments(10, "2024-03-11 00:00:30").strftime("%d/%m/%Y %H:%M")
    assert_is_the_log(read(timed("time", stamps)), 10, "spread evenly")


def test_rows_of_two_plants_are_not_taken_for_one():
    table = timed("time", K // 2).assign(pump=["A", "B"] * (ROWS // 2))
    with pytest.raises(je.UsageError, match="a row for each pump"):
        read(table)

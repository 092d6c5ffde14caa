"""Thousands marks, MAT structs, tags at several rates, SQL clients and other alphabets."""

import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.io import savemat

import jaxevo as je
from jaxevo import models
from tests.models.data.logs import LOG, ROWS, K, assert_is_the_log, moments, read, saved, timed

DATED = timed("time", moments(60))
SIGNALS = LOG.to_dict("list")
UNEVEN = np.cumsum(np.random.default_rng(0).uniform(0.2, 3, ROWS))


def mat(folder, **variables):
    savemat(folder / "log.mat", variables)
    return folder / "log.mat"


def tag_rows(tag, seconds, values):
    times = pd.Timestamp("2024-03-11") + pd.to_timedelta(np.round(seconds, 3), "s")
    return pd.DataFrame({"tag": tag, "time": times, "value": values})


@pytest.mark.parametrize(("group", "decimal"), [".,", ",."])
def test_whole_numbers_with_thousands_marks_need_a_decision(group, decimal, tmp_path):
    log = (1000 + 100 * LOG).round()
    rows = [f"{u:,.0f};{y:,.0f}\n".replace(",", group) for u, y in log.to_numpy()]
    file = saved(tmp_path, "u;y\n" + "".join(rows))
    with pytest.raises(je.UsageError, match="decimal="):
        read(file)
    assert_is_the_log(read(file, decimal=decimal), log=log)


@pytest.mark.parametrize("form", ["%.3f", "%g"])
@pytest.mark.parametrize("decimal", ".,")
def test_three_decimals_are_no_thousands(form, decimal, tmp_path):
    log = pd.DataFrame({"u": 100.0 * (LOG.u > 0), "y": (LOG.y + 20).round(3)})
    content = log.to_csv(sep=";", decimal=decimal, float_format=form, index=False)
    assert_is_the_log(read(saved(tmp_path, content)), log=log)


@pytest.mark.parametrize("name", ["t", "time"])
def test_a_struct_has_its_own_time(name, tmp_path):
    other = {name: 10 * K, **SIGNALS}
    file = mat(tmp_path, time=7 * K, est=other, val={"t": 2 * K, **SIGNALS})
    assert_is_the_log(read(file, "val.u", "val.y"), 2)
    assert_is_the_log(read(mat(tmp_path, est=other, val=SIGNALS), "val.u", "val.y"))
    assert_is_the_log(read(mat(tmp_path, clock={name: 2 * K}, **SIGNALS)), 2)


@pytest.mark.parametrize(
    "time",
    [
        np.array(list(moments(2).strftime("%d-%b-%Y %H:%M:%S"))),
        np.array(list(moments(2).astype(str)), object),
        np.array([moment.timetuple()[:6] for moment in moments(2)], float),
    ],
    ids=["characters", "cells", "date vectors"],
)
def test_dates_in_a_mat_file(time, tmp_path):
    assert_is_the_log(read(mat(tmp_path, time=time, **SIGNALS)), 2)


def test_mat_variables_that_cannot_be_used_are_named(tmp_path):
    with pytest.raises(je.UsageError, match="y is complex"):
        read(mat(tmp_path, u=K, y=K + 1j))
    with pytest.warns(models.DataWarning, match="time t is not as long"):
        models.read_records(mat(tmp_path, t=np.arange(ROWS + 1), **SIGNALS), "u", "y")


@pytest.mark.parametrize("start", [0, 0.5])
@pytest.mark.parametrize("step", [1, 2, 3, 4, 5])
def test_serial_dates_with_five_decimals(step, start):
    data = read(timed("time", np.round(45_362.3 + (start + step * K) / 86_400, 5)))
    np.testing.assert_array_equal(data.records[0].y[:, 0], LOG.y)
    assert data.sample_time == pytest.approx(step, rel=0.005)


def test_seconds_of_the_day_are_no_serial_dates():
    assert_is_the_log(read(timed("time", 45_362 + K / 1e5)), 1e-5)


@pytest.mark.parametrize("name", ["t", "t [s]", "tout", "out.tout", "out.log.time"])
def test_a_variable_step_is_still_the_time(name):
    data, expected = read(LOG.assign(**{name: UNEVEN})), read(timed("time", UNEVEN))
    assert (data.sample_time, data.notes) == (expected.sample_time, expected.notes)
    np.testing.assert_array_equal(data.records[0].y, expected.records[0].y)


def test_another_uneven_column_is_the_time_only_if_it_leads():
    assert "taken for the time" in read(timed("X_Value", UNEVEN)).notes[0]
    assert_is_the_log(read(LOG.assign(**{"running [h]": UNEVEN})))


@pytest.mark.parametrize("name", ["Idő", "시간", "Zaman", "Dauer [µs]"])
def test_names_of_time_in_other_languages(name):
    assert_is_the_log(read(timed(name, 2 * K)), 2)


@pytest.mark.parametrize("step", [0.1, 1.5])
def test_only_chosen_tags_give_the_rows(step, tmp_path):
    seconds = np.arange(0, 2 * ROWS, step)
    parts = [tag_rows("fast", seconds, seconds), *(tag_rows(t, 2 * K, LOG[t]) for t in "uy")]
    file = saved(tmp_path, pd.concat(parts))
    assert_is_the_log(read(file), 2)
    table = models.read_table(file, ["u", "y"])
    assert table.attrs["from_tags"]
    np.testing.assert_allclose(table.fast, 2 * K, atol=step / 2)
    assert models.read_table(file, ["u", "y", ...]).fast.count() == len(seconds)


@pytest.mark.parametrize("order", [1, -1])
def test_a_tag_that_is_polled_half_a_step_later(order):
    jitter = np.random.default_rng(0).normal(0, 0.02, ROWS)
    parts = [tag_rows("u", 2 * K, LOG.u), tag_rows("y", 2 * K + 1 + jitter, LOG.y)]
    data = read(pd.concat(parts[::order]))
    np.testing.assert_array_equal(np.hstack([data.records[0].u, data.records[0].y]), LOG)
    assert not data.notes


@pytest.mark.parametrize(
    ("row", "top", "rule", "end"),
    [
        ("{:<19} {:>8} {:>8}", "", f"{'-' * 19} -------- --------", "\n(200 rows affected)"),
        (" {:<19} | {:>8} | {:>8}", "", "-----+-----+-----", "(200 rows)"),
        ("| {} | {} | {} |", *["+---+---+---+"] * 3),
        ("{},{},{}", "", "----,-,-", ""),
    ],
    ids=["sqlcmd", "psql", "mysql", "sqlcmd with commas"],
)
def test_rules_of_sql_clients_are_skipped(row, top, rule, end, tmp_path):
    rows = [row.format(*cells) for cells in DATED.astype(str).to_numpy()]
    content = "\r\n".join([top, row.format(*DATED), rule, *rows, end])
    assert_is_the_log(read(saved(tmp_path, content)), 60)


def test_dashes_among_the_samples_keep_their_row(tmp_path):
    table = LOG.astype(str)
    table.loc[5] = "---"
    assert len(read(saved(tmp_path, table)).records[0]) == ROWS


@pytest.mark.parametrize("line", ["2024-03-11 03:2", "2024-03-11 03:20:00,1"])
def test_a_last_line_that_is_cut_off_is_left_out(line, tmp_path):
    content = DATED.to_csv(index=False)
    with pytest.warns(models.DataWarning, match="line 202: the last line is cut off"):
        data = models.read_records(saved(tmp_path, content + line), "u", "y")
    assert_is_the_log(data, 60)
    assert_is_the_log(read(saved(tmp_path, content.strip())), 60)


@pytest.mark.parametrize("word", ["[-11059] No Good Data For Calculation", "1.#QNAN", "-1.#IND00"])
def test_a_status_may_begin_with_a_number(word, tmp_path):
    table = DATED.assign(y=LOG.y.astype(str).mask(K == 9, word))
    expected = LOG.assign(y=LOG.y.mask(K == 9))
    assert_is_the_log(read(saved(tmp_path, table)), 60, "cells of text", expected)


@pytest.mark.parametrize(
    ("label", "name"),
    [
        (unicodedata.normalize("NFD", "température"), "température"),
        ("GİRİŞ", "giriş"),
        ("ÇIKIŞ", "ç\u0131k\u0131ş"),
        ("温度\uff08℃\uff09", "温度"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_names_match_however_unicode_spells_them(label, name, encoding, tmp_path):
    content = DATED.rename(columns={"y": label}).to_csv(index=False).encode(encoding)
    assert_is_the_log(read(saved(tmp_path, content), outputs=name), 60)


@pytest.mark.parametrize(
    "stamps",
    [
        moments(600).strftime("%Y年%m月%d日 %H時%M分%S秒"),
        moments(600).strftime("%Y年%m月%d日%H时%M分"),
        moments(600).strftime("%d/%m/%Y %I:%M:%S %p").str.lower().str.replace("m", ".\u00a0m."),
    ],
    ids=range(3),
)
def test_stamps_of_other_languages(stamps, tmp_path):
    assert_is_the_log(read(saved(tmp_path, timed("time", stamps))), 600)


def test_a_workbooks_time_of_day_may_pass_24_hours(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["time", "u", "y"])
    for k, u, y in LOG.itertuples():
        workbook.active.append([k / 48, u, y])
        workbook.active.cell(k + 2, 1).number_format = "hh:mm:ss"
    workbook.save(tmp_path / "log.xlsx")
    assert_is_the_log(read(tmp_path / "log.xlsx"), 1800)


def test_labelled_limits_under_the_header_are_skipped(tmp_path):
    content = "time,u,y\nLow,0,0\nHigh limit,100,200\n" + DATED.to_csv(header=False, index=False)
    assert_is_the_log(read(saved(tmp_path, content)), 60)


@pytest.mark.parametrize("names", ["y", "uy"])
def test_units_in_cells_are_named_as_the_cause(names, tmp_path):
    table = DATED.assign(**{name: LOG[name].astype(str) + " °C" for name in names})
    with pytest.raises(je.UsageError, match="unit belongs in the header"):
        read(saved(tmp_path, table))


def test_a_header_is_found_above_malformed_numbers(tmp_path):
    signs = LOG.map(lambda number: f"{-number}-" if number < 0 else str(number))
    signs[100:] = "1.5-"
    with pytest.raises(je.UsageError, match=r"line 3: '0.132-' in column u is not a finite number"):
        read(saved(tmp_path, signs))

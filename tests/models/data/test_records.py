"""Logs as people really save them, and data with faults."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import jaxevo as je
from jaxevo import models
from jaxevo.models.data.excitation import check_information
from jaxevo.models.data.records import paired

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "time": 0.5 * np.arange(60),
        "flow": RANDOM.normal(size=60),
        "level": 1200 + 90 * RANDOM.normal(size=60),
    }
).round(4)
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")
HEADER, *LINES = CLEAN.splitlines()
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def text(*lines):
    return "\n".join(lines) + "\n"


def read(tmp_path, content, inputs="flow", outputs="level", **options):
    file = tmp_path / "log.csv"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return models.read_records(file, inputs, outputs, **options)


def assert_clean(data, sample_time=0.5):
    (record,) = data.records
    np.testing.assert_allclose(
        np.hstack([record.u, record.y]), TABLE[["flow", "level"]], rtol=1e-12
    )
    assert (data.sample_time, data.notes) == (sample_time, [])


FORMS = {
    "clean": CLEAN,
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "semicolons and decimal commas": EUROPEAN,
    "thousands": EUROPEAN.replace(";1", ";1.").replace(";1.,", ";1,").replace(";1.0,", ";10,"),
    "bare carriage returns": CLEAN.replace("\n", "\r"),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "aligned by spaces": text(
        *("".join(f"{c:>12}" for c in line.split(",")) for line in CLEAN.splitlines())
    ),
    "title": text("Rig 3, März; exported", "Rate,2", "", HEADER, *LINES).encode("cp1252"),
    "units": text(HEADER, "s,l/s,mm", *LINES),
    "dashes for units": text(HEADER, ",-,-", *LINES),
    "units in the names": text("Time [s],Flow (l/s),Level (mm)", *LINES),
    "letter case and spaces": text(" TIME , Flow , LEVEL", *LINES),
    "empty rows and a footer": text(HEADER, *LINES[:9], "", ",,", *LINES[9:], "End of log"),
    "commented header": text(f"# {HEADER}", *LINES).replace(",", " "),
    "a column of text": text(f"{HEADER},state", *(f'{line},"ok, running"' for line in LINES)),
    "newest first": text(HEADER, *LINES[::-1]),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_users_save_it_gives_the_clean_result(form, tmp_path):
    assert_clean(read(tmp_path, FORMS[form]))


def test_columns_go_by_number_without_a_header(tmp_path):
    assert_clean(read(tmp_path, text(*LINES), "2", 3, time=1))
    assert_clean(read(tmp_path, text("0,1,2", *LINES), "1", "2"), None)


def test_other_formats(tmp_path):
    TABLE.set_index("time").to_parquet(tmp_path / "log.parquet")
    savemat(tmp_path / "log.mat", {"rig": TABLE.to_dict("list"), "Ts": 0.5})
    with pd.ExcelWriter(tmp_path / "log.xlsx") as workbook:
        pd.DataFrame({"notes": ["pump changed"]}).to_excel(workbook, sheet_name="About")
        TABLE.to_excel(workbook, sheet_name="Data", startrow=3, startcol=1, index=False)
    for name in ("log.parquet", "log.xlsx"):
        assert_clean(models.read_records(tmp_path / name, "flow", "level"))
    assert_clean(
        models.read_records(tmp_path / "log.mat", "rig.flow", "rig.level", time="rig.time")
    )


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M:%S", "%H:%M:%S"],
)
def test_dates_in_any_spelling_across_midnight(form, tmp_path):
    moments = pd.date_range("2024-02-01 23:30", periods=60, freq="min")
    assert_clean(read(tmp_path, TABLE.assign(time=moments.strftime(form)).to_csv(index=False)), 60)


def test_a_last_row_without_its_output_is_no_footer(tmp_path):
    (record,) = read(tmp_path, text("flow,level", "1,2", "3,4", "-0.5,")).records
    assert record.u[:, 0].tolist() == [1, 3, -0.5]


def test_a_temperature_called_t_is_no_time(tmp_path):
    table = TABLE.drop(columns="time").assign(T=20 + RANDOM.normal(size=60).round(1))
    assert_clean(read(tmp_path, table.to_csv(index=False)), None)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (text(HEADER), "no rows of numbers"),
        (bytes(range(256)) * 9, "not text|cannot be read|no rows of numbers"),
        (text("time,flow,levle", *LINES), "Did you mean 'levle'"),
        (text("flow,flow,level", *LINES), "2 columns named flow"),
        (text(HEADER, *LINES[:4], "2,1.2.3,1", *LINES[5:]), "line 6: '1.2.3' in column flow"),
        (text(HEADER, *LINES[:4], "2,inf,1", *LINES[5:]), "line 6: 'inf' in column flow"),
        (text(HEADER, *LINES[:4], ",1,1", *LINES[5:]), "line 6.*not a time stamp"),
        (text(HEADER, *LINES[:4], "1,1,1", *LINES[5:]), "line 6: the time stamp goes back"),
        (text(HEADER, *LINES[:4], "2,0,5,1200", *LINES[5:]), "line 6 has more numbers"),
        (text(HEADER, *LINES * 5, "2,0,5,1200"), "line 302 has more numbers"),
        (text(HEADER, *LINES, *LINES), "line 62: the time stamp goes back"),
        (
            text("flow\tlevel", *(f"{i},250\t1,{i}25" for i in range(1, 9))),
            "line 2.*decimal mark is unclear",
        ),
    ],
    ids=range(13),
)
def test_bad_files_are_refused_with_the_cause(content, message, tmp_path):
    with pytest.raises(je.UsageError, match=message):
        read(tmp_path, content)


def repaired(table, message):
    with pytest.warns(models.DataWarning, match=message):
        return models.read_records(table, "flow", "level").records


def test_short_gaps_are_bridged_and_long_ones_divide_the_log():
    (record,) = repaired(TABLE.drop([10, 11]), "row 12: the first of 2 skipped")
    assert np.flatnonzero(np.isnan(record.y)).tolist() == [10, 11]
    assert record.u[10:12, 0] == pytest.approx(np.linspace(*TABLE.flow[[9, 12]], 4)[1:3])
    assert list(map(len, repaired(TABLE.drop(range(20, 35)), "row 35: follows a gap"))) == [20, 25]


def test_missing_inputs_are_interpolated_or_left_out():
    table = TABLE.assign(flow=TABLE.flow.drop([3, *range(30, 45)]))
    first, second = repaired(
        table, "row 3: the first of 16 missing values in column flow|follows a gap"
    )
    assert first.u[3, 0] == pytest.approx(TABLE.flow[[2, 4]].mean())
    assert (len(first), second.rows[0]) == (30, 45)


def test_repeated_rows_and_uneven_stamps():
    (record,) = repaired(pd.concat([TABLE[:5], TABLE[4:]]), "1 repeated rows")
    np.testing.assert_array_equal(
        record.at_rows(record.y)[:, 0], np.insert(TABLE.level, 4, TABLE.level[4])
    )
    time = np.cumsum(RANDOM.uniform(0.2, 1.8, 60))
    (record,) = repaired(pd.DataFrame({"time": time, "flow": time, "level": 2 * time}), "uneven")
    assert np.ptp(np.diff(record.u[:-1, 0])) < 1e-9
    np.testing.assert_allclose(record.y, 2 * record.u)


def test_experiments_must_share_a_sample_time():
    with pytest.raises(je.UsageError, match=r"every 1, where 0\.5 is expected"):
        models.read_records([TABLE, TABLE.assign(time=2 * TABLE.time)], "flow", "level")


def test_arrays_of_every_kind_are_the_same_record():
    u, y = RANDOM.integers(0, 2, 40), RANDOM.normal(size=40)
    frozen = u.astype(float)
    frozen.flags.writeable = False
    for same in (
        u,
        u.tolist(),
        u[:, None].tolist(),
        u == 1,
        frozen,
        pd.Series(u),
        pd.DataFrame({"a": u}),
        [u],
    ):
        (record,) = paired(same, y).records
        np.testing.assert_array_equal(np.hstack([record.u, record.y]), np.stack([u, y], axis=1))


def test_decimation_removes_what_would_alias():
    k = np.arange(2000)
    slow = 1e5 + np.sin(k / 50)
    (record,) = paired(slow + np.sin(1.5 * k), slow).records
    np.testing.assert_allclose(record.decimated(4).u[20:-20, 0], slow[::4][20:-20], atol=0.01)


def test_poor_excitation_is_reported():
    k, noise = np.arange(500), RANDOM.normal(size=500)
    cases = {
        "single sine": np.sin(0.13 * k),
        "u2 is constant": np.stack([noise, 0 * k], axis=1),
        "u1, u2 move together": np.stack([noise, 2 * noise], axis=1),
    }
    for message, u in cases.items():
        with pytest.warns(models.DataWarning, match=message):
            check_information(paired(u, noise))
    for signal in ("steps", "prbs", "multisine", "white-noise"):
        check_information(data := paired(models.plants.signals.SIGNALS[signal](500), noise))
        assert not data.notes

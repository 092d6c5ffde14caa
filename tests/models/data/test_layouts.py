"""Encodings, separators, totals, tags, sheets and other ways to lay a log out in a file."""

import bz2
import gzip
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import jaxevo as je
from jaxevo import models
from tests.models.data.logs import LOG, ROWS, K, assert_is_the_log, moments, read, saved, timed

TIMED = timed("time", K / 2)
DATED = timed("time", moments(60))


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Füllstand", "cp1252"),
        ("Temp °C", "cp1252"),
        ("Débit m³/h", "cp1252"),
        ("µS ± ½", "cp1252"),
        ("Coût €", "cp1252"),
        ("Temp °C", "utf-8"),
        ("温度", "utf-8"),
        ("Füllstand", "utf-16-le"),
    ],
)
def test_names_survive_the_usual_encodings(name, encoding, tmp_path):
    for padding in ("", " "):
        content = (TIMED.rename(columns={"y": name}).to_csv(index=False) + padding).encode(encoding)
        assert list(models.read_table(saved(tmp_path, content))) == ["time", "u", name]


def test_another_encoding_is_asked_for_and_taken(tmp_path):
    file = saved(tmp_path, TIMED.rename(columns={"y": "Уровень"}).to_csv().encode("cp1251"))
    with pytest.raises(je.UsageError, match="encoding="):
        read(file, outputs="Уровень")
    assert_is_the_log(read(file, outputs="Уровень", encoding="cp1251"), 0.5)


@pytest.mark.parametrize(
    ("table", "footer", "step"),
    [
        (LOG, "Total,123.4", None),
        (TIMED, "Total,1.5,123.4", 0.5),
        (DATED, "\nSumme,1.5,123.4\nMittelwert,0.1,0.2", 60),
        (TIMED[["u", "y", "time"]], "1.5,123.4,Total:", 0.5),
        (DATED, "Yhteensä,1.5,123.4", 60),
        (DATED.assign(note="ok"), ",1.5,123.4,Average", 60),
        (TIMED, "Rows exported: 200,,\nMax,3,9\nEnd", 0.5),
    ],
    ids=range(7),
)
def test_rows_of_totals_are_skipped(table, footer, step, tmp_path):
    assert_is_the_log(read(saved(tmp_path, table.to_csv(index=False) + footer)), step)


def test_a_repeated_header_is_skipped(tmp_path):
    content = TIMED[:90].to_csv(index=False) + TIMED[90:].to_csv(index=False)
    assert_is_the_log(read(saved(tmp_path, content)), 0.5)


def aligned(names, table, form="{:>22}"):
    rows = [names, *table.astype(str).to_numpy()]
    return "".join("".join(map(form.format, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("content", "step"),
    [
        (aligned(["Sample no", "u", "y"], timed("k", K)), None),
        (aligned(["t [s]", "u [V]", "y [m]"], TIMED), 0.5),
        (aligned(["time", "u", "y"], DATED, "{:<22}"), 60),
        ("t [s] u [V] y [m of water]\n" + TIMED.to_csv(sep=" ", header=False, index=False), 0.5),
        ("Rig 3 on Monday\n\n" + aligned(["Elapsed time", "u", "y"], TIMED), 0.5),
        (aligned(["mode", "u", "y"], timed("mode", ["on hold", "run", "run", ""] * 50)), None),
        (aligned(["t", "u", "y"], TIMED).replace(".", ","), 0.5),
    ],
    ids=range(7),
)
def test_aligned_columns_keep_their_names(content, step, tmp_path):
    assert_is_the_log(read(saved(tmp_path, content)), step)


def test_a_blank_among_aligned_columns_shifts_nothing(tmp_path):
    table = TIMED.astype(str)
    table.loc[30, "u"] = ""
    read_back = models.read_table(saved(tmp_path, aligned(list(table), table)))
    np.testing.assert_array_equal(read_back.iloc[30], [15, np.nan, LOG.y[30]])


def test_names_that_cannot_be_told_apart_are_refused(tmp_path):
    content = "Sample no u y\n" + timed("k", K).to_csv(sep=" ", header=False, index=False)
    with pytest.raises(je.UsageError, match="line 1 has more words"):
        read(saved(tmp_path, content))


BY_TAG = DATED.melt("time", var_name="tag")[["tag", "time", "value"]]
BY_TIME = BY_TAG.sort_values("time", kind="stable")


@pytest.mark.parametrize(
    "table",
    [
        BY_TIME,
        BY_TAG,
        BY_TIME[::-1],
        BY_TIME.assign(quality=192, unit=BY_TIME.tag.map({"u": "V", "y": "m"})),
        BY_TIME.assign(time=BY_TIME.time + pd.to_timedelta(20 * (BY_TIME.tag == "y"), "ms")),
        BY_TIME.set_axis(["Messstelle", "Zeit", "Messwert"], axis=1),
    ],
    ids=range(6),
)
def test_a_row_for_each_tag_gives_a_column_for_each(table, tmp_path):
    assert_is_the_log(read(saved(tmp_path, table)), 60)
    assert_is_the_log(read(table), 60)
    assert set(models.read_table(saved(tmp_path, table)).columns[1:]) == {"u", "y"}


def test_the_states_of_one_signal_are_no_tags(tmp_path):
    table = DATED.drop(columns="u").assign(state=np.where(K % 50 < 20, "filling", "idle"))
    assert list(models.read_table(saved(tmp_path, table))) == ["time", "y", "state"]


@pytest.mark.parametrize(
    "word", ["Bad", "I/O Timeout", "#DIV/0!", "***", "Err 503", "Störung", "Comm Fail"]
)
def test_a_status_in_place_of_a_value_is_missing(word, tmp_path):
    table = DATED.astype(str)
    table.loc[[0, 70, ROWS - 1], "y"] = word
    expected = LOG.assign(y=LOG.y.drop([0, 70, ROWS - 1]))
    assert_is_the_log(read(saved(tmp_path, table)), 60, "first of 3 cells of text", expected)


def test_a_column_of_words_is_no_signal():
    with pytest.raises(je.UsageError, match="'open' in column u"):
        read(LOG.assign(u="open"))


@pytest.mark.parametrize(
    ("names", "wanted"),
    [(["u [V]", "y [m]"], "uy"), (["U (V)", "Y"], "uy"), (["u", "y"], (1, 2))],
)
def test_of_two_sheets_that_fit_one_must_be_chosen(names, wanted, tmp_path):
    with pd.ExcelWriter(file := tmp_path / "log.xlsx") as workbook:
        (2 * LOG).set_axis(names, axis=1).to_excel(workbook, sheet_name="A", index=False)
        LOG.set_axis(names, axis=1).to_excel(workbook, sheet_name="B", index=False)
    with pytest.raises(je.UsageError, match="sheets A, B"):
        read(file, *wanted)
    assert_is_the_log(read(file, *wanted, sheet="B"))


@pytest.mark.parametrize(
    "others", [{"spectrum": np.ones(999)}, {"gains": np.eye(3)}, {"old": {"t": np.arange(500)}}]
)
def test_unrelated_variables_of_a_mat_file_do_not_matter(others, tmp_path):
    savemat(file := tmp_path / "log.mat", {"t": K / 2, **LOG.to_dict("list"), **others})
    assert_is_the_log(read(file), 0.5)


def test_clashes_in_a_mat_file_are_named(tmp_path):
    savemat(file := tmp_path / "log.mat", {"u1": K, "u": LOG.to_numpy(), "y": K, "z": K[:50]})
    with pytest.raises(je.UsageError, match="2 columns named u1"):
        read(file, "u1")
    with pytest.raises(je.UsageError, match="u2 has 200, z has 50"):
        read(file, "u2", "z")


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_compressed_files(suffix, module, tmp_path):
    content = module.compress(TIMED.to_csv(index=False).encode())
    assert_is_the_log(read(saved(tmp_path, content, f"log.csv.{suffix}")), 0.5)


def test_an_archive_of_one_file_is_read_within_the_limit(tmp_path, monkeypatch):
    with zipfile.ZipFile(file := tmp_path / "log.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("logs/log.csv", TIMED.to_csv(index=False))
    assert_is_the_log(read(file), 0.5)
    monkeypatch.setattr("jaxevo.models.data.files.LARGEST_FILE", file.stat().st_size)
    with pytest.raises(je.UsageError, match="unpacks to more"):
        read(file)


@pytest.mark.parametrize(
    ("delimiter", "group", "mark"),
    [(";", " ", ","), ("\t", " ", ","), ("|", ",", "."), (";", "'", "."), ("; ", ".", ",")],
)
def test_separators_within_numbers_do_not_divide_columns(delimiter, group, mark, tmp_path):
    log = (LOG + 1200).round(1)
    marks = str.maketrans(",.", group + mark)
    lines = [delimiter.join(f"{x:,.1f}".translate(marks) for x in row) for row in log.to_numpy()]
    content = "\n".join([f"u{delimiter}y", *lines])
    assert_is_the_log(read(saved(tmp_path, content)), log=log)


@pytest.mark.slow
def test_identify_and_simulate_take_an_encoding(jaxevo, tmp_path):
    file = saved(tmp_path, TIMED.rename(columns={"y": "Уровень"}).to_csv().encode("cp1251"))
    for command in (
        "identify log.csv --inputs u --outputs Уровень --family linear --out m",
        "simulate m log.csv",
    ):
        assert (jaxevo(command)[0], jaxevo(f"{command} --encoding cp1251")[0]) == (2, 0)
    model = models.identify(file, None, "linear", inputs="u", outputs="Уровень", encoding="cp1251")
    assert model.simulate(np.ones(100))[-1] == pytest.approx(5, rel=0.01)

"""Any combination of the ways to save a log gives its records, or an error that names the cause."""

import csv
import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxevo as je
from tests.models.data.logs import LOG, assert_is_the_log, moments, read, saved

STAMPS = moments(60, "2024-02-01 23:30")[:60]
CLEAN = LOG[:60].assign(y=LOG.y + 1200).round(3)
TIMES = {
    "seconds": lambda mark: [[f"{60 * k}{mark}0"] for k in range(60)],
    "unix": lambda _: [[f"{stamp.timestamp():.0f}"] for stamp in STAMPS],
    "serial": lambda mark: [[f"{45323.5 + k / 1440:.8f}".replace(".", mark)] for k in range(60)],
    "two columns": lambda _: [stamp.split() for stamp in STAMPS.strftime("%d.%m.%Y %H:%M:%S")],
} | {
    form: lambda _, form=form: [[stamp] for stamp in STAMPS.strftime(form)]
    for form in ("%F %T", "%FT%TZ", "%d/%m/%Y %R", "%m/%d/%y %I:%M %p", "%Y%m%d%H%M%S", "%T")
}
WAYS = {
    "time": list(TIMES),
    "time name": ["time", "Zeit", "Local Time", "ts"],
    "delimiter": [",", ";", "\t", "|", "aligned"],
    "mark": [".", ","],
    "group": ["", " ", "other mark"],
    "names": [("u", "y"), ("U [°C]", "Y (m³)")],
    "encoding": ["utf-8", "utf-8-sig", "cp1252", "utf-16"],
    "line end": ["\n", "\r\n", "\r"],
    "quoting": [csv.QUOTE_MINIMAL, csv.QUOTE_ALL],
    "suffix": ["csv", "txt.gz"],
} | dict.fromkeys(
    ("newest first", "time last", "title", "units", "total", "blank line", "remarks"), (False, True)
)


def cells_of(way):
    group = {".": ",", ",": "."}[way["mark"]] if way["group"] == "other mark" else way["group"]
    marks = str.maketrans({",": group, ".": way["mark"]})
    times = TIMES[way["time"]](way["mark"])
    width = len(times[0])
    samples = [
        (time, [f"{x:,.3f}".translate(marks) for x in values], "Füllung läuft")
        for time, values in zip(times, CLEAN.to_numpy(), strict=True)
    ]
    rows = [(["Date", way["time name"]][-width:], list(way["names"]), "remark")]
    if way["units"]:
        rows.append((["-"] * width, ["°C", "m³"], "-"))
    rows += samples[::-1] if way["newest first"] else samples
    if way["total"]:
        rows.append((["Total", ""][:width], ["12", "72000"], ""))
    rows = [
        (values + time if way["time last"] else time + values)
        + ([remark] if way["remarks"] else [])
        for time, values, remark in rows
    ]
    if way["blank line"]:
        rows.insert(20, [])
    return [["Rig 3, export of März"], ["Rate", "60"], [], *rows] if way["title"] else rows


def content_of(way):
    text = io.StringIO()
    if way["delimiter"] == "aligned":
        text.writelines("".join(f"{c:>24}" for c in row) + way["line end"] for row in cells_of(way))
    else:
        form = {"lineterminator": way["line end"], "quoting": way["quoting"]}
        csv.writer(text, delimiter=way["delimiter"], **form).writerows(cells_of(way))
    content = text.getvalue().encode(way["encoding"])
    return gzip.compress(content) if way["suffix"].endswith("gz") else content


def check(way, folder):
    file = saved(folder, content_of(way), f"log.{way['suffix']}")
    assert_is_the_log(read(file), 60, log=CLEAN)


@settings(max_examples=60)
@given(st.fixed_dictionaries({name: st.sampled_from(ways) for name, ways in WAYS.items()}))
def test_no_combination_is_misread_or_refused(tmp_path_factory, way):
    check(way, tmp_path_factory.mktemp("log"))


@given(st.sampled_from(["1.2.3", "inf", "12 kg", "<0.1"]), st.integers(2, 60), st.booleans())
def test_a_damaged_cell_is_refused_with_its_line(tmp_path_factory, cell, line, is_newest_first):
    table = CLEAN.assign(time=STAMPS).astype(str)[:: -1 if is_newest_first else 1].copy()
    table.iloc[line - 2, 0] = cell
    with pytest.raises(je.UsageError, match=f"line {line}: '{cell}' in column u"):
        read(saved(tmp_path_factory.mktemp("log"), table))

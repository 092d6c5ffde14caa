"""No command replaces a file of the user's without being asked."""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

import jaxevo as je
from jaxevo import fdi, models

STORED = Path(__file__).parents[1] / "stored" / "1"
IDENTIFY = "identify log.csv --inputs u --outputs y --family linear"
SIMULATE = "simulate m.model log.csv"
MONITOR = "monitor run plant.detector plant.csv"
SWEEP = "sweep --runs 4 --epochs 5 --out new"
# The header of a model's predictions, above the user's own numbers.
MINE = b"y\n1.5\n2.5\n"
REPEATABLE = {
    "report sweep --table": "data.csv",
    "report sweep --tests": "paper.tex",
    "report sweep --out": "index.html",
    f"{SIMULATE} --plot": "photo.png",
    f"{SIMULATE} --out": "measured.csv",
    f"{MONITOR} --out": "alarms.xlsx",
    f"{MONITOR} --report": "page.html",
    "plant cubic --samples 20 --out": "plant.xlsx",
}


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    log = models.plants.Narendra().log(200)
    log.to_csv(folder / "log.csv", index=False)
    models.identify(log.u, log.y, family="linear").save(folder / "m.model")
    je.sweep(sigma=[0.05, 0.1], dim=3, runs=4, epochs=5, out=folder / "sweep")
    for name in ("plant.csv", "plant.detector"):
        shutil.copy(STORED / name, folder)
    return folder


@pytest.fixture(autouse=True)
def workplace(template, tmp_path, monkeypatch):
    shutil.copytree(template, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    # Pictures take most of the time of a page, and play no part here.
    monkeypatch.setattr("jaxevo.analysis.report._figures", lambda *_: [])
    monkeypatch.setattr("jaxevo.fdi.detection.report.as_png", lambda _: "")


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def assert_refused(jaxevo, command, cause):
    before = snapshot()
    code, text = jaxevo(command)
    assert code == 2
    assert cause in text
    assert snapshot() == before


@pytest.mark.parametrize(("command", "name"), REPEATABLE.items(), ids=REPEATABLE.values())
def test_only_an_unedited_output_is_replaced_without_asking(jaxevo, command, name):
    file = Path(name)
    file.write_bytes(MINE)
    assert_refused(jaxevo, f"{command} {name}", f"{name} exists")
    assert jaxevo(f"{command} {name} --overwrite")[0] == 0
    assert file.read_bytes() != MINE
    assert jaxevo(f"{command} {name}")[0] == 0
    file.write_bytes(file.read_bytes() + b"my note\n")
    assert_refused(jaxevo, f"{command} {name}", f"{name} exists")


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (f"{IDENTIFY} --out new.model", "new.model.fit.png"),
        (f"{IDENTIFY} --out new.model", "new.model.structure.png"),
        ("show m.model --out new.model", "new.model.structure.png"),
        ("report sweep --table new.csv", "sweep/report.html"),
    ],
)
def test_a_file_under_an_implied_name_stops_the_command_before_its_work(
    jaxevo, monkeypatch, command, name
):
    monkeypatch.setattr(models, "identify", lambda *_, **__: pytest.fail("The work began."))
    Path(name).write_bytes(MINE)
    assert_refused(jaxevo, command, f"{name} exists")


def test_a_sweep_renews_its_own_plot_and_keeps_an_edited_one(jaxevo):
    plot = Path("new/summary.png")
    assert jaxevo(SWEEP)[0] == 0
    first = plot.read_bytes()
    assert jaxevo(f"{SWEEP} --runs 8")[0] == 0
    assert plot.read_bytes() != first
    plot.write_bytes(MINE)
    code, text = jaxevo(f"{SWEEP} --runs 12")
    assert (code, plot.read_bytes()) == (0, MINE)
    assert "is kept" in text
    assert je.load("new").sizes["run"] == 12


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("report sweep --table a.csv", "report sweep --tests a.csv"),
        ("report sweep --table a.csv", "report other --table a.csv"),
        (f"{SIMULATE} --out a.csv", "simulate other.model log.csv --out a.csv"),
        ("plant cubic --samples 20 --out a.csv", "plant cubic --samples 20 --seed 1 --out a.csv"),
    ],
)
def test_the_output_of_another_command_is_kept(jaxevo, first, second):
    shutil.copytree("sweep", "other")
    shutil.copy("m.model", "other.model")
    assert jaxevo(first)[0] == 0
    assert_refused(jaxevo, second, "a.csv exists")


def test_an_output_that_was_made_read_only_is_kept(jaxevo):
    assert jaxevo(f"{SIMULATE} --out a.csv")[0] == 0
    Path("a.csv").chmod(0o444)
    assert_refused(jaxevo, f"{SIMULATE} --out a.csv --warmup 3", "a.csv exists")


def test_outputs_are_recognised_after_their_folder_has_moved(jaxevo):
    assert jaxevo("report sweep")[0] == 0
    Path("sweep").rename("moved")
    assert jaxevo("report moved")[0] == 0
    assert "<title>moved" in Path("moved/report.html").read_text()


@pytest.mark.parametrize(
    "command",
    [
        f"{SIMULATE} --out soft.csv",
        f"{SIMULATE} --out hard.csv",
        f"{SIMULATE} --out sweep/../log.csv",
        f"{SIMULATE} --out=~/log.csv",
        "show m.model --pick 0 --out m.model",
        "report sweep --table sweep/sweep.json",
        "report sweep --table sweep/runs/summary.parquet",
    ],
)
def test_an_input_is_never_an_output(jaxevo, monkeypatch, tmp_path, command):
    monkeypatch.setenv("HOME", str(tmp_path))
    os.symlink("log.csv", "soft.csv")
    os.link("log.csv", "hard.csv")
    assert_refused(jaxevo, f"{command} --overwrite", "is being read")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("report sweep --table a.csv --tests ./a.csv", "two outputs"),
        (f"{SIMULATE} --out plant.csv/a.csv", "no writable folder"),
        (f"{SIMULATE} --out sweep --overwrite", "is a folder"),
        (f"{IDENTIFY} --out . --overwrite", "is a folder"),
        (f"{SIMULATE} --out a.json", "Valid: .csv"),
        (f"{SIMULATE} --out a.csv.gz", "Valid: .csv"),
        (f"{SIMULATE} --out folder/a.csv --plot a.bmp", "Valid: .pdf"),
        (f"{MONITOR} --report a.pdf", "Valid: .htm"),
        (f"{IDENTIFY} --out a.onnx", "would not be a .onnx file"),
        ("monitor fit plant.csv --out a.xlsx", "would not be a .xlsx file"),
        ("sweep --runs 4 --epochs 5 --out a.parquet", "would not be a .parquet file"),
    ],
)
def test_a_name_that_cannot_be_honoured_is_refused(jaxevo, command, cause):
    assert_refused(jaxevo, command, cause)


@pytest.mark.parametrize(
    "command", [f"{SIMULATE} --out", f"{MONITOR} --out", "report sweep --table"]
)
def test_the_ending_chooses_the_format(jaxevo, command):
    readers = {
        "a.tsv": lambda name: pd.read_csv(name, sep="\t"),
        "a.XLSX": lambda name: pd.read_excel(name, engine="calamine"),
        "a.parquet": lambda name: pd.read_parquet(name).replace("", None),
    }
    assert jaxevo(f"{command} a.csv")[0] == 0
    expected = pd.read_csv("a.csv")
    for name, read in readers.items():
        assert jaxevo(f"{command} {name}")[0] == 0
        pd.testing.assert_frame_equal(read(name), expected, check_dtype=False)


def test_a_workbook_holds_no_formula_and_parquet_takes_mixed_labels():
    table = pd.DataFrame({"=name": ["=1+1", 0.5], "value": [float("inf"), 2.0]})
    je.export(table, "a.xlsx")
    je.export(table, "a.parquet")
    assert pd.read_excel("a.xlsx", engine="calamine").to_dict("list") == table.to_dict("list")
    assert pd.read_parquet("a.parquet")["=name"].tolist() == ["=1+1", "0.5"]


def test_a_table_too_long_for_a_sheet_is_refused():
    with pytest.raises(je.UsageError, match="1,048,575 rows"):
        je.export(pd.DataFrame({"a": range(2**20)}), "a.xlsx")


@pytest.mark.parametrize("name", ["a.csv", "a.html", "alarms.html", "a.model", "a.py"])
def test_python_functions_follow_the_same_rule(name):
    write = {
        "a.csv": lambda **asked: je.export(je.summarize("sweep"), name, **asked),
        "a.html": lambda **asked: je.report(je.load("sweep"), name, **asked),
        "alarms.html": lambda **asked: fdi.load("plant.detector").report(
            "plant.csv", name, **asked
        ),
        "a.model": lambda **asked: models.load("m.model").save(name, **asked),
        "a.py": lambda **asked: models.load("m.model").export(name, **asked),
    }[name]
    Path(name).write_bytes(MINE)
    with pytest.raises(je.UsageError, match="exists"):
        write()
    assert Path(name).read_bytes() == MINE
    write(overwrite=True)
    write()
    assert Path(name).read_bytes() != MINE


def test_replacing_follows_a_link_and_keeps_the_permissions():
    private = Path("private.csv")
    private.write_bytes(MINE)
    private.chmod(0o600)
    os.symlink(private, "link.csv")
    je.export(pd.DataFrame({"a": [1]}), "link.csv", overwrite=True)
    assert Path("link.csv").is_symlink()
    assert (private.read_text(), private.stat().st_mode & 0o777) == ("a\n1\n", 0o600)


def test_a_name_may_be_as_long_as_the_file_system_allows():
    models.load("m.model").save(name := "m" * 255)
    assert models.load(name).outputs == ("y",)


def test_a_pipe_is_not_replaced_by_a_file():
    os.mkfifo("pipe")
    with pytest.raises(je.UsageError, match="device"):
        models.load("m.model").save("pipe", overwrite=True)

import glob
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import jaxevo as je
from jaxevo.cli.values import parse

ROOT = Path(__file__).parents[2]


def test_sweep_prints_stores_and_plots(jaxevo):
    code, text = jaxevo(
        "sweep --dim 2,5 --sigma 0.05,0.1 --runs 50 --epochs 200 --out here --progress"
    )
    expected = je.sweep(dim=[2, 5], sigma=[0.05, 0.1], runs=50, epochs=200)
    assert code == 0
    assert je.load("here").equals(expected)
    assert all(f"{mean:.1f} [" in text for mean in je.summarize(expected).mean_epochs)
    assert "100%" in text
    assert Path("here/summary.png").read_bytes().startswith(b"\x89PNG")


def test_own_objective_and_further_settings(jaxevo):
    Path("my_hill.py").write_text("def height(x):\n    return -((x - 1) ** 2).sum()\n")
    code, _ = jaxevo(
        "sweep --problem my_hill:height --bounds -2,2,-3,3 --maximize --runs 5 --out a"
    )
    assert code == 0
    assert abs(je.load("a").best_x - 1).max() < 0.02
    assert (
        jaxevo("sweep --problem gaussian-peak --width=0.3,1 --no-early-stop --epochs 9 --out b")[0]
        == 0
    )
    assert je.load("b").epochs_run.mean("run").values.tolist() == [9, 9]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("sweep --problem sadle", "Did you mean 'saddle'"),
        ("sweep --sigm 0.1", "Did you mean 'sigma'"),
        ("sweep --sigma -1", "at least 0"),
        ("sweep --dim 2, 5", "stray comma"),
        ("sweep --dim 2 5", "Separate values by commas"),
        ("sweep --runs many", "whole number"),
        ("sweep --verbose", "needs a value"),
        ("sweep --problem nowhere:f", "Cannot import 'nowhere'"),
        ("sweep --problem math:sqr", "Did you mean 'sqrt'"),
        ("sweep --problem math:hypot --x0 1,2", "objective hypot"),
        ("sweep --trace best", "needs --out"),
        ("sweep --hosts 2", "--coordinator HOST:PORT"),
        ("sweep --slurm", "srun"),
        ("report nowhere", "not a stored sweep"),
        ("list problem", "Did you mean 'problems'"),
    ],
)
def test_a_mistake_gets_a_message(jaxevo, command, message):
    code, text = jaxevo(command)
    assert code == 2
    assert message in text


@pytest.mark.slow
def test_a_study_file_and_its_report(jaxevo):
    Path("studies").mkdir()
    Path("studies/my_bowl.py").write_text(
        "def depth(x, floor=0.0):\n    return (x**2).sum() + floor\n"
    )
    Path("studies/bowl.toml").write_text(
        'problem = "my_bowl:depth"\nfloor = [1.0, 2.0]\nruns = 99\nepochs = 40\nout = "results"\n'
        'trace = "best"\nx0 = { "<b>near" = [0.1, 0], "=far" = [3, 3] }\n'
    )
    assert jaxevo("sweep studies/bowl.toml --runs 12")[0] == 0
    results = je.load("studies/results")
    assert results.best_value.shape == (2, 2, 12)
    assert results.equals(
        je.sweep(**je.read_study("studies/bowl.toml") | {"runs": 12, "out": None})
    )

    assert jaxevo("report studies/results --table a.csv --table a.tex --tests b.csv")[0] == 0
    page = Path("studies/results/report.html").read_text()
    assert page.count("data:image/png") == 3
    assert "&lt;b&gt;near" in page
    assert "<b>" not in page
    assert "http" not in page.replace("http-equiv", "").partition("<img")[0]
    assert ",'=far," in Path("a.csv").read_text()
    assert r"\toprule" in Path("a.tex").read_text()
    assert "p_holm" in Path("b.csv").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "no settings"), ("runs: 5", "not TOML"), ('runs = "5"', "whole number")],
)
def test_a_bad_study_file(jaxevo, text, message):
    Path("study.toml").write_text(text)
    assert message in jaxevo("sweep study.toml")[1]


def test_list_names_everything(jaxevo):
    words = jaxevo("list")[1].split()
    assert {
        *je.problems.PROBLEMS,
        *je.algorithms.ALGORITHMS,
        "cauchy-spherical",
        "rank",
        "spread",
    } <= set(words)


def test_values():
    assert parse("dim", "2..4, 10") == [2, 3, 4, 10]
    assert parse("runs", "1e3") == 1000
    assert parse("bounds", "-1,1,none,2") == [[-1, 1], [None, 2]]


def test_the_wheel_holds_every_module_and_its_help_needs_no_jax(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(
        ROOT, source, symlinks=True, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info")
    )
    (source / "jaxevo/models").unlink()  # as in a checkout without links
    subprocess.run([sys.executable, "-m", "build", "-wnx", "-o", tmp_path, source], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        files = glob.glob("jaxevo/**/*.*", root_dir=ROOT, recursive=True)
        assert "jaxevo/models/cli.py" in files
        assert {name for name in files if not name.endswith(".pyc")} <= set(wheel.namelist())
        wheel.extractall(tmp_path / "site")
    command = [sys.executable, "-X", "importtime", "-m", "jaxevo", "sweep", "--help"]
    shown = subprocess.run(
        command, cwd=tmp_path / "site", capture_output=True, text=True, check=True
    )
    assert "Run every combination" in shown.stdout
    assert " jax\n" not in shown.stderr

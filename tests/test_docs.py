"""The examples in the docs, and the quick mode of the benchmarks."""

import pkgutil
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from benchmarks.book import STUDIES
from jaxevo.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.slow
def test_examples_run_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    text, names = page.read_text(), {"__name__": "example"}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "example", sys.modules[__name__])
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S):
        if file := re.match(r"# (\w+\.\w+)\n", code):
            Path(file[1]).write_text(code)
        elif language == "python":
            exec(code, names)
        elif language == "sh":
            for words in re.findall(r"(?:^|bin/)jaxevo (.*)", code.replace("\\\n", ""), re.M):
                assert not app(shlex.split(words), standalone_mode=False)
    for target, anchor in re.findall(r"\]\(([^)#:]+)#?([^)]*)\)", text):
        assert (page.parent / target).exists()
        headings = (
            re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.M) if anchor else []
        )
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
        ]


@pytest.mark.slow
@pytest.mark.parametrize("study", STUDIES)
def test_the_books_studies_in_quick_mode(study, capsys):
    assert isinstance(STUDIES[study](True), Figure | None)
    assert "| --- |" in capsys.readouterr().out


@pytest.mark.slow
def test_every_public_name_loads_first_thing_in_a_new_process():
    code = (
        "import jaxevo as je; je.plots; "
        "[getattr(m, name) for m in (je, je.models, je.fdi, je.trees) for name in m.__all__]"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)


def test_the_table_of_sources_names_what_exists():
    names = re.findall(r"`((?:je|models|fdi)\.[\w.]+)`", (ROOT / "docs/sources.md").read_text())
    assert len(names) > 60
    for name in names:
        pkgutil.resolve_name(f"jaxevo.{name}".replace(".je.", "."))

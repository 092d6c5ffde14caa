"""The notebooks, at their smallest size, and how results display in one."""

from pathlib import Path

import nbformat
import pytest
from IPython.core.interactiveshell import InteractiveShell
from matplotlib.figure import Figure

from notebooks.stamp import FIRST_CELL

NOTEBOOKS = sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))


@pytest.mark.slow
@pytest.mark.parametrize("file", NOTEBOOKS, ids=lambda file: file.stem)
def test_a_notebook_runs_and_shows_its_results(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NOTEBOOK_SIZE", "0")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook, shell, shown = nbformat.read(file, 4), InteractiveShell(), []
    assert notebook.cells[0].source == FIRST_CELL
    try:
        for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
            (outcome := shell.run_cell(cell.source)).raise_error()
            shown += [] if outcome.result is None else [outcome.result]
        formats = [shell.display_formatter.format(one)[0] for one in shown]
    finally:
        shell.restore_sys_module_state()
    assert any(isinstance(one, Figure) for one in shown)
    for one, own in zip(shown, formats, strict=True):
        assert isinstance(one, Figure) or {"text/html", "text/latex"} & set(own)

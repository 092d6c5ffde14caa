"""What `import jaxevo as je` offers."""

import pkgutil
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import jaxevo as je

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_operators_load_first_thing_in_a_new_process():
    code = "import jaxevo as je; je.operators.mutation.MUTATIONS"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)


def test_every_module_of_operators_is_offered():
    modules = {module.name for module in pkgutil.iter_modules(je.operators.__path__)}
    assert set(je.operators.__all__) == modules


def test_the_reference_has_the_operators_and_what_they_receive():
    page = runpy.run_path(ROOT / "docs/hooks.py")["on_page_markdown"]("<!-- names -->")
    for thing in (je.operators.mutation.Cauchy, je.Population, je.State, je.Run):
        assert f"::: {thing.__module__}.{thing.__name__}\n" in page

"""python notebooks/stamp.py: writes ADDRESS into the first cell of every notebook."""

from pathlib import Path

import nbformat

# Anything that pip takes. This is the clone around the notebooks. For Colab it must be a public
# one: "git+" and the repository's address.
ADDRESS = ".."

FIRST_CELL = f"""import importlib.util
import os
import subprocess
import sys

if importlib.util.find_spec("jaxevo") is None:
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "{ADDRESS}"], check=True)

import jax

# 0 is for tests, 1 takes a few minutes on a CPU, and 2 is for a GPU.
SIZE = int(os.environ.get("NOTEBOOK_SIZE", 1 if jax.default_backend() == "cpu" else 2))"""

if __name__ == "__main__":
    for file in Path(__file__).parent.glob("*.ipynb"):
        notebook = nbformat.read(file, 4)
        notebook.cells[0].source = FIRST_CELL
        nbformat.write(notebook, file)

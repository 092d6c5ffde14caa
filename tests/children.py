"""Calling a function of a test module in a new Python, for faults that would end or hang pytest."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def child(function, *arguments, **environment):
    """The process that calls `function`. It is killed when the block ends."""
    code = f"from {function.__module__} import {function.__name__} as main; main(*{arguments!r})"
    with subprocess.Popen(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"JAX_PLATFORMS": "cpu"} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def succeeds(function, *arguments, seconds=240, **environment):
    with child(function, *arguments, **environment) as process:
        printed = process.communicate(timeout=seconds)[0]
    assert process.returncode == 0, printed

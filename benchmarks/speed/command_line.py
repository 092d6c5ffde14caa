"""The command line from a cold start: wall time and peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from typing import Any

from benchmarks.common import print_table

README_SWEEP = "sweep --mutation gaussian,gaussian-normalized --dim 2,5,10 --sigma 0.1 --runs 2000"


def whole_commands(quick: bool) -> None:
    commands = ["--help", f"{README_SWEEP} --out FOLDER"]
    if not quick:
        commands += [
            f"sweep --dim 10 --sigma 0.1 --runs {runs} --out FOLDER"
            for runs in (10**5, 10**6, 10**7)
        ]
    print_table("Whole commands, start-up and compilation included", [measure(c) for c in commands])


def measure(command: str, cache: str | None = None) -> dict[str, Any]:
    """With the compilation cache in that folder, or with an empty one."""
    with tempfile.TemporaryDirectory() as folder:
        words = [f"{folder}/out" if word == "FOLDER" else word for word in command.split()]
        began = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", "jaxevo", *words],
            stdout=subprocess.DEVNULL,
            env=os.environ | {"XDG_CACHE_HOME": cache or f"{folder}/empty"},
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - began
    if status:
        raise RuntimeError(f"jaxevo {command} failed")
    return {"jaxevo ...": f"`{command}`", "seconds": wall, "peak MB": usage.ru_maxrss / 1024}

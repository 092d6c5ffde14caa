"""python -m benchmarks.accuracy.identification PLANT ...: free-run errors on test data."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy.plant_data import PLANTS, Split
from benchmarks.common import print_machine, print_table
from jaxevo import models


def ours(split: Split, seed: int, options: argparse.Namespace) -> dict[str, list[np.ndarray]]:
    model = models.identify(split.u, split.y, options.family, options.effort, seed)
    print(
        f"seed {seed}: {model.network.describe()}; {model.parameter_count} parameters", flush=True
    )
    return {
        name: [one.simulate(u, y[: split.warmup]) for u, y in split.tests.values()]
        for name, one in (("jaxevo", model), ("linear", model.baseline))
    }


def theirs(split: Split, seed: int, peer: str) -> dict[str, list[np.ndarray]]:
    """Through `peers.py`, in the peer's own environment."""
    name, python = peer.split("=")
    with tempfile.TemporaryDirectory() as folder:
        tests = {
            f"{k}{i}": a
            for i, pair in enumerate(split.tests.values())
            for k, a in zip("uy", pair, strict=True)
        }
        np.savez(file := f"{folder}/data.npz", u=split.u, y=split.y, warmup=split.warmup, **tests)
        command = [python, Path(__file__).with_name("peers.py"), name, file, str(seed)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return {name: list(np.load(file).values())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plants", nargs="+", choices=PLANTS)
    parser.add_argument("--data", type=Path, default=Path("data"), help="the public sets' folder")
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--family", default="auto")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--peer", help="sysidentpy=PYTHON or jax-sysid=PYTHON, in place of jaxevo")
    options = parser.parse_args()
    for plant in options.plants:
        rows = []
        for seed in range(options.seeds):
            split, began = PLANTS[plant](options.data, seed), time.perf_counter()
            estimates = (
                theirs(split, seed, options.peer) if options.peer else ours(split, seed, options)
            )
            seconds = time.perf_counter() - began
            for method, own in estimates.items():
                for (test, (_, y)), estimate in zip(split.tests.items(), own, strict=True):
                    score = np.nan_to_num(split.score(estimate, y), nan=np.inf)
                    rows.append(
                        {"test": test, "method": method, "score": score, "seconds": seconds}
                    )
            print(
                f"  {rows[-len(estimates) * len(split.tests)]['score']:.4g} in {seconds:.0f} s",
                flush=True,
            )
        table = pd.DataFrame(rows).groupby(["test", "method"], sort=False)
        summary = table.score.agg(["median", "min", "max"]).assign(seconds=table.seconds.median())
        print_table(
            f"{plant}, {options.peer or options.effort}, in {split.unit}", summary.reset_index()
        )
    print_machine()


if __name__ == "__main__":
    main()

"""python -m benchmarks.accuracy.diagnosis SET ...: `fit_detector` with its defaults."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import print_machine, print_table
from jaxevo import fdi, models
from jaxevo.models.plants import ControlledThreeTank, ThreeTank

_TRAINING_ROWS, _ONSET = 400, 160
RIG_FAULTS = {
    **{f"leak {i}": fdi.Fault(f"leak{i}", 5.0) for i in (1, 2, 3)},
    **{f"clog {i}": fdi.Fault(f"a{i}", -0.25, mode="gain") for i in (1, 2, 3)},
    **{f"sensor {i}": fdi.Fault(f"h{i}", 1.5) for i in (1, 2, 3)},
}


def skab(folder: Path) -> None:
    """The first 400 rows of each run train, and the rest are pooled."""
    parts = []
    for file in sorted((folder / "skab").glob("*/[0-9]*.csv")):
        log = models.read_table(file)
        detector = fdi.fit_detector(log[:_TRAINING_ROWS], ignore=["anomaly", "changepoint"])
        test = log[_TRAINING_ROWS:]
        parts.append(detector.run(test).assign(fault=test.anomaly > 0, group=file.parent.name))
    pooled, rows = pd.concat(parts), []
    for name, own in [*pooled.groupby("group"), (f"all {len(parts)} runs", pooled)]:
        rows.append(
            {
                "runs": name,
                "F1": 2 * np.sum(own.alarm & own.fault) / (own.alarm.sum() + own.fault.sum()),
                "false alarms": own.alarm[~own.fault].mean(),
                "missed": 1 - own.alarm[own.fault].mean(),
            }
        )
    print_table("SKAB", rows)


def tennessee_eastman(folder: Path) -> None:
    folder, began = folder / "tennessee_eastman", time.perf_counter()
    detector = fdi.fit_detector(np.loadtxt(folder / "d00.dat").T)
    seconds = time.perf_counter() - began
    healthy, *faulty = (detector.run(np.loadtxt(file)) for file in sorted(folder.glob("*_te.dat")))
    limit = healthy.score.quantile(0.99)
    table = pd.DataFrame(
        {
            "fault": [int(file.name[1:3]) for file in sorted(folder.glob("*_te.dat"))[1:]],
            "at 1% on d00_te": [np.mean(own.score[_ONSET:] > limit) for own in faulty],
            "at its own threshold": [own.alarm[_ONSET:].mean() for own in faulty],
        }
    )
    print_table(
        "Tennessee Eastman: detection",
        [*table.to_dict("records"), {**table.mean(), "fault": "mean"}],
    )
    print(f"\n{healthy.alarm.mean():.2%} false alarms on d00_te. Fitted in {seconds:.1f} s.")


def three_tanks(folder: Path) -> None:
    """A healthy log of 4,000 samples, a log of 400 for each fault, and 1 mm of noise."""
    rows = []
    for name, rig in {"closed loop": ControlledThreeTank(), "open loop": ThreeTank()}.items():
        for seed in (1000, 2000, 3000):
            shown = {
                fault: rig.log(400, noise=0.1, seed=seed + i, faults=own.replace(start=100))
                for i, (fault, own) in enumerate(RIG_FAULTS.items(), 1)
            }
            detector = fdi.fit_detector(
                rig.log(4000, noise=0.1, seed=seed), inputs=rig.inputs, faults=shown
            )
            settings = {"samples": 300, "onset": 200, "noise": 0.1, "seed": seed + 50}
            leak = fdi.evaluate(detector, rig, {"leak": RIG_FAULTS["leak 1"]}, runs=200, **settings)
            runs = fdi.evaluate(detector, rig, RIG_FAULTS, runs=20, **settings).runs
            rows.append(
                {
                    "rig": name,
                    "false alarms": f"{leak.false_alarms.share:.2%}",
                    "episodes an hour": leak.false_alarms.episodes_per_hour,
                    "leak within 60 s": f"{leak.detection(60).detected.item():.1%}",
                    "median delay s": leak.detection().median_delay.item(),
                    "named rightly": f"{np.mean(runs.fault == runs.suspect):.1%}",
                }
            )
    print_table("The three tanks", rows)


def main() -> None:
    sets = {own.__name__.replace("_", "-"): own for own in (skab, tennessee_eastman, three_tanks)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", choices=sets)
    parser.add_argument("--data", type=Path, default=Path("data"), help="the public sets' folder")
    options = parser.parse_args()
    warnings.simplefilter("ignore", models.DataWarning)
    for name in options.sets:
        sets[name](options.data)
    print_machine()


if __name__ == "__main__":
    main()

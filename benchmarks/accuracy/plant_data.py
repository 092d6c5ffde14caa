"""The plants on which identification is scored, with their usual splits."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxevo import models
from jaxevo.models import plants


class Split(NamedTuple):
    """Training data, and tests by name. A model may see the first `warmup` outputs of a test.

    `scale` turns an RMSE into `unit`. Without one, the score is the book's J_T.
    """

    u: np.ndarray
    y: np.ndarray
    tests: dict[str, tuple[np.ndarray, np.ndarray]]
    warmup: int = 50
    unit: str = "J_T"
    scale: float | None = None

    def score(self, estimate: np.ndarray, y: np.ndarray) -> float:
        estimate, y = np.ravel(estimate)[self.warmup :], y[self.warmup :]
        if self.scale is None:
            return models.relative_error(estimate, y)
        return self.scale * float(np.sqrt(np.mean((estimate - y) ** 2)))


def narendra(folder: Path, seed: int) -> Split:
    plant = plants.Narendra()
    tests = {
        "eq. 5.33": plant.simulate(plants.signals.two_sines()),
        "white noise": plant.simulate(plants.signals.white_noise(2000, 1000 + seed)),
    }
    steps, noise = (
        plants.signals.steps(1000, 100 + seed),
        plants.signals.white_noise(1000, 200 + seed),
    )
    return Split(
        *plant.simulate(np.concatenate([steps, noise]).reshape(2, 4, -1).swapaxes(0, 1).ravel()),
        tests,
        0,
    )


def cubic(folder: Path, seed: int) -> Split:
    plant = plants.Cubic()
    train, test = (
        plant.simulate(plant.excitation(n, seed=s + seed)[:, 0])
        for n, s in ((500, 100), (2000, 1000))
    )
    return Split(*train, {"": test}, 0)


def _columns(file: Path, *names: str) -> list[np.ndarray]:
    table = models.read_table(file)
    return [table[name].to_numpy() for name in names]


def cascaded_tanks(folder: Path, seed: int) -> Split:
    u, y, *test = _columns(
        folder / "cascaded_tanks/dataBenchmark.csv", "uEst", "yEst", "uVal", "yVal"
    )
    return Split(u, y, {"": (test[0], test[1])}, 50, "V", 1)


def _cut(u: np.ndarray, y: np.ndarray, train: slice, **tests: slice) -> Split:
    return Split(
        u[train], y[train], {name: (u[s], y[s]) for name, s in tests.items()}, 50, "mV", 1e3
    )


def wiener_hammerstein(folder: Path, seed: int) -> Split:
    u, y = _columns(folder / "wiener_hammerstein/wh2009.csv", "u", "y")
    return _cut(u, y, slice(5200, 105_200), **{"": slice(105_200, 184_000)})


def silverbox(folder: Path, seed: int) -> Split:
    u, y = _columns(folder / "silverbox/SNLS80mV.csv", "V1", "V2")
    return _cut(
        u, y, slice(40_650, 105_712), multisine=slice(105_712, 127_400), arrow=slice(100, 40_575)
    )


def emps(folder: Path, seed: int) -> Split:
    train, test = (
        _columns(folder / f"emps/DATA_EMPS{part}.csv", "vir", "qm") for part in ("", "_PULSES")
    )
    return Split(train[0], train[1], {"": (test[0], test[1])}, 20, "mm", 1e3)


PLANTS: dict[str, Callable[[Path, int], Split]] = {
    make.__name__.replace("_", "-"): make
    for make in (narendra, cubic, cascaded_tanks, wiener_hammerstein, silverbox, emps)
}

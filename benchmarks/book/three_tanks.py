"""The experiment of Ferariu and Marcu (2002), on the simulated rig."""

import time

import numpy as np
from matplotlib.figure import Figure

from benchmarks.common import print_table
from jaxevo import models
from jaxevo.analysis.plots.canvas import new_figure
from jaxevo.models.plants import ControlledThreeTank

PAPER = {"pop_size": 500, "generations": 300, "iterations": 75, "candidates": 75}
REDUCED = {"pop_size": 100, "generations": 60, "iterations": 30, "candidates": 32}
_QUICK = {
    "pop_size": 16,
    "generations": 2,
    "iterations": 2,
    "candidates": 16,
    "final_iterations": 2,
    "neurons": 1,
}


def pulses(
    periods: tuple[int, int], heights: tuple[float, float], seed: int
) -> tuple[np.ndarray, ...]:
    """400 s with rectangular set points for tanks 1 and 2, after the rig has settled into them."""
    k = np.arange(200)[:, None]
    set_points = np.array([34, 16]) + np.array(heights) * (k // (np.array(periods) // 2) % 2 - 0.5)
    return tuple(a[-80:] for a in ControlledThreeTank().simulate(set_points, noise=0.02, seed=seed))


def experiment(quick: bool, setting: dict[str, int] = REDUCED) -> Figure:
    (u, y), (new_u, new_y) = pulses((40, 26), (6, 5), 0), pulses((30, 36), (5, 4), 1)

    def row(name: str, estimates: list[np.ndarray], seconds: float = np.nan) -> dict[str, object]:
        pairs = zip(("training", "new data"), estimates, (y, new_y), strict=True)
        sums = {
            kind: np.sum(((e - true) / y.std(axis=0))[5:] ** 2, axis=0) for kind, e, true in pairs
        }
        return {
            "model": name,
            **{k: ", ".join(f"{v:.3g}" for v in s) for k, s in sums.items()},
            "seconds": seconds,
        }

    def regressors(u: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.hstack([u, np.roll(u, 1, 0), np.roll(y, 1, 0), np.ones((len(u), 1))])

    arx = np.linalg.lstsq(regressors(u, y)[1:], y[1:])[0]
    rows = [
        row("persistence", [np.roll(y, 1, 0), np.roll(new_y, 1, 0)]),
        row("linear ARX", [regressors(u, y) @ arx, regressors(new_u, new_y) @ arx]),
    ]
    figure = new_figure(11, 3.2)
    panels = figure.subplots(1, 3)
    for i, panel in enumerate(panels):
        panel.plot(5 * np.arange(80), new_y[:, i], color="0.7", lw=3, label="measured")
        panel.set(title=f"h{i + 1}, one step ahead on new data", xlabel="s", ylabel="cm")
    for search in ("salomon", "genetic")[quick:]:
        began = time.perf_counter()
        design = models.design_dgnn(u, y, local_search=search, **(_QUICK if quick else setting))
        seconds = time.perf_counter() - began
        for name, model in (("chosen", design.model()), ("most accurate", design.model([0, 0, 0]))):
            estimates = [model.predict(*data, warmup=5) for data in ((u, y), (new_u, new_y))]
            rows.append(row(f"DGNN, {search}, {name}", estimates, seconds))
        print(f"{search}: {design.model().network.describe()}")
        for i, panel in enumerate(panels):
            panel.plot(
                5 * np.arange(80),
                design.model().predict(new_u, new_y, warmup=5)[:, i],
                lw=1,
                label=search,
            )
    panels[0].legend()
    print_table(
        "Squared one-step errors of h1, h2, h3, standardised; the paper has 0.0328, 0.0063, 0.0063",
        rows,
    )
    return figure


if __name__ == "__main__":
    experiment(False, PAPER)

"""The 50-run studies of sections 6.4.3 and 6.6.2, on a valve of the same sugar factory."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import jaxevo as je
from benchmarks.common import print_table
from jaxevo import models
from jaxevo.analysis.plots.canvas import new_figure

_SAMPLES, _WARM_UP, _NORMAL_99 = 700, 20, 2.58
_BOOK = {"crossover_rate": 0.8, "mutation_rate": 0.01, "tree_mutation": "subtree", "elitism": 0}


def _hour(quick: bool) -> pd.DataFrame:
    """The quick mode makes do with a simulated plant."""
    if quick:
        log = models.plants.Narendra().log(2 * _SAMPLES)
        return log.assign(LC74_20CV=log.u, LC74_20X=log.y, F74_00=log.y, P74_00=log.u**2)
    return models.read_table(
        Path(os.environ.get("JAXEVO_DATA", "data"), "damadics/actuator3_one_hour.csv")
    )


def _study(
    quick: bool, family: str, inputs: list[str], output: str, size: int, epochs: int
) -> Figure:
    hour = _hour(quick)
    parts = hour[:_SAMPLES], hour[_SAMPLES : 2 * _SAMPLES]
    u, y = parts[0][inputs], parts[0][output]
    search = models.EquationSearch(u, y, family, nodes=7 if quick else 31, order=2 - quick)
    amounts = (
        {"runs": 2, "epochs": 1, "pop_size": 8}
        if quick
        else {"runs": 50, "epochs": epochs, "pop_size": size}
    )

    def errors(model: models.Model) -> list[float]:
        scores = [
            model.score(part[inputs], part[output], warmup=_WARM_UP).rmse.iloc[0] for part in parts
        ]
        return np.nan_to_num(np.square(scores), nan=np.inf, posinf=np.inf).tolist()

    def row(name: str, found: np.ndarray) -> dict[str, object]:
        # Eq. 6.12, over the runs whose model stays finite.
        own = found[np.isfinite(found[:, 0]), 0]
        half = _NORMAL_99 * own.std() / np.sqrt(len(own))
        return {
            "model": name,
            "mean": own.mean(),
            "99% interval": f"{own.mean() - half:.3g} to {own.mean() + half:.3g}" * (len(own) > 1),
            "median": np.median(found[:, 0]),
            "median on new data": np.median(found[:, 1]),
            "ten times that": int(np.sum(found[:, 1] > 10 * np.median(found[:, 1]))),
        }

    linear = errors(models.identify(u, y, "linear"))
    rows, figure = [row("linear", np.array([linear]))], new_figure(11, 3.4)
    course, histogram = figure.subplots(1, 2)
    for name, settings in {"jaxevo's operators": {}, "the book's": _BOOK}.items():
        results = je.sweep("gp", search.problem, trace="best_so_far", **amounts, **settings)
        found = np.array([errors(search.model(x)) for x in results.best_x.values])
        rows.append(row(f"{family}, {name}", found))
        course.plot(results.epoch, results.trace_best_so_far.mean("run"), label=name)
        histogram.hist(found[:, 0].clip(0, 2 * linear[0]), 20, alpha=0.6)
        if quick:
            break
    histogram.set_title(f"The linear model has {linear[0]:.3g}", fontsize="medium")
    histogram.set(xlabel="free-run MSE on the identification data", ylabel="runs")
    course.set(xlabel="generation", ylabel="mean of the best criterion (6.9)")
    course.legend()
    print_table(f"Free-run MSE of {output} from {', '.join(inputs)}", rows)
    return figure


def narx(quick: bool) -> Figure:
    return _study(quick, "narx", ["LC74_20CV"], "LC74_20X", 200, 30)


def state_space(quick: bool) -> Figure:
    inputs = ["LC74_20CV", "P74_00", *["P74_01", "T74_00"] * (not quick)]
    return _study(quick, "state-space", inputs, "F74_00", 64, 20)

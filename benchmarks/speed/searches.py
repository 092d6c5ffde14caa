"""NSGA-II beside pymoo, and architecture search beside training each network in turn."""

import time

import jax
import joblib
import numpy as np
from scipy.stats import gmean

import jaxevo as je
from benchmarks.book.architectures import cubic_data
from benchmarks.common import print_table, seconds
from jaxevo import models
from jaxevo.models.architecture.dmlp_search import search_dmlp


def nsga2(quick: bool) -> None:
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.optimize import minimize
    from pymoo.problems import get_problem

    rows, (runs, theirs, epochs) = [], (8, 1, 20) if quick else (64, 5, 250)
    for name in ["zdt1"] if quick else ["zdt1", "zdt2", "zdt3", "zdt4", "zdt6", "dtlz1", "dtlz2"]:
        own, results = je.problems.landscape(name), []

        def sweep(name: str = name, results: list = results) -> None:
            results.append(je.sweep("nsga2", name, runs=runs, epochs=epochs - 1, progress=False))

        first, warm = seconds(sweep), seconds(sweep)
        problem, began = get_problem(name, n_var=own.space.dim), time.perf_counter()
        fronts = [minimize(problem, NSGA2(100), ("n_gen", epochs), seed=s).F for s in range(theirs)]
        # pymoo uses one core, so it is credited with a run on each.
        each = (time.perf_counter() - began) / theirs / joblib.cpu_count()
        rows.append(
            {
                "problem": name,
                "ms a run": 1e3 * warm / runs,
                "× pymoo": each * runs / warm,  # noqa: RUF001
                "compile s": first - warm,
                "hypervolume": f"{float(results[0].hypervolume.median()):.4f}",
                "pymoo's": f"{np.median([je.hypervolume(f, own.reference) for f in fronts]):.4f}",
            }
        )
    print_table(f"NSGA-II, 100 individuals, {epochs} generations", rows)


def architectures(quick: bool) -> None:
    (u, y), validation = cubic_data()
    budget, sample, compiled = (12, 2, []) if quick else (558, 16, [])

    def listen(event: str, duration: float, **_: object) -> None:
        compiled.extend(
            [duration] * (event.endswith("backend_compile_duration") and duration > 0.1)
        )

    jax.monitoring.register_event_duration_secs_listener(listen)
    began = time.perf_counter()
    tested = search_dmlp(u, y, validation=validation, budget=budget, costs="book", width=8).tested
    ours, programs = time.perf_counter() - began, len(compiled)

    chosen, began, alone = (
        tested.iloc[np.linspace(0, budget - 1, sample).astype(int)],
        time.perf_counter(),
        [],
    )
    for network in chosen.network:
        model = models.train(
            network, u, y, "levenberg-marquardt", starts=4, epochs=30, decay=0.3
        ).model
        alone.append(models.relative_error(model.simulate(validation[0]), validation[1]))
    in_turn = (time.perf_counter() - began) / sample * budget
    row = {"architectures": budget, "programs": programs, "seconds": ours, "in turn": in_turn}
    row |= {"ratio": in_turn / ours, "J_T over that in turn": gmean(chosen.J_T / alone)}
    print_table(
        f"A* on eq. 5.50; training in turn is timed on {sample} of the architectures", [row]
    )

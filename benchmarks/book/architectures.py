"""Sections 5.5 and 5.6: searching for architectures."""

import numpy as np
from matplotlib.figure import Figure

import jaxevo as je
from benchmarks.common import print_table
from jaxevo import models
from jaxevo.analysis.plots.canvas import new_figure
from jaxevo.models.plants import Cubic, Narendra, TwoTank, signals

BITS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
GATES = np.stack([BITS.min(axis=1), BITS.max(axis=1), BITS.sum(axis=1) % 2], axis=1)
# With this mean square, none of the twelve outputs can be off by more than 0.1.
GATE_TOLERANCE = 0.1**2 / GATES.size
Data = tuple[np.ndarray, np.ndarray]


def logic_gates(quick: bool) -> Figure:
    sizes, runs, epochs = ([2], 1, 3) if quick else ([2, 3, 4, 6, 8, 10], 3, 300)
    algorithms = {
        "GA": je.algorithms.sga(pop_size=16, mutation_rate=0.033, fitness="rank"),
        "GESA": je.algorithms.gesa(pop_size=16, mutation_scale=0.24, fitness="rank"),
        "SA": je.algorithms.annealing(pop_size=16, temperature=20, cooling=0.9, hold=5),
    }
    figure, rows = new_figure(12, 6), []
    courses, summary = figure.subplots(2, 3)
    for hidden in sizes:
        network = models.MLP(inputs=2, hidden=(hidden,), outputs=3, output="tanh")
        problem, row = (
            models.connection_problem(network, BITS, GATES, GATE_TOLERANCE),
            {"hidden": hidden, "most": network.size},
        )
        for panel, (name, algorithm) in list(zip(courses, algorithms.items(), strict=True))[
            2 * quick :
        ]:
            bests = [_course(algorithm, problem, seed, epochs) for seed in range(runs)]
            row[name] = float(np.median([np.floor(best[-1]) for best in bests]))
            panel.plot(
                np.linspace(0, epochs, len(bests[0])), -np.median(bests, axis=0), label=f"{hidden}"
            )
            panel.set(title=name, xlabel="epoch", ylabel="fitness of the best so far")
        rows.append(row)
    for name in list(rows[0])[2:]:
        summary[0].plot(sizes, [row[name] for row in rows], "o-", label=name)
        summary[1].plot(sizes, [100 * row[name] / row["most"] for row in rows], "o-")
    summary[0].set(xlabel="hidden neurons", ylabel="connections")
    summary[1].set(xlabel="hidden neurons", ylabel="compression index, %")
    summary[0].legend()
    summary[2].legend(*courses[2].get_legend_handles_labels(), title="hidden neurons", loc="center")
    summary[2].axis("off")
    print_table("Figs. 5.8 and 5.9: the median fewest connections; the optimum is 9", rows)
    return figure


def _course(algorithm: je.Algorithm, problem: je.Problem, seed: int, epochs: int) -> list[float]:
    run, bests = seed, []
    for last in np.linspace(0, epochs, min(epochs, 30) + 1).astype(int):
        run = je.run(algorithm, problem, run, epochs=last)
        bests.append(float(run.result.best_value))
    return bests


def cascade_reduction(quick: bool) -> None:
    plant, hidden = Narendra(), (2,) if quick else (10, 10)
    (u, y), validation = (
        plant.simulate(plant.excitation(500, "steps", seed)[:, 0]) for seed in (0, 1)
    )
    test = plant.simulate(signals.two_sines())
    whole = models.train(
        models.DMLP(hidden=hidden, bias=False, output="tanh"),
        u,
        y,
        "levenberg-marquardt",
        starts=2,
        epochs=60,
    )
    rows = []
    for reducer in ("annealing", "surgeon"):
        for stage in models.reduce_network(
            whole.model, u, y, reducer, validation=validation, budget=4 if quick else 200
        ):
            error = models.relative_error(stage.simulate(test[0]), test[1])
            rows.append(
                {
                    "reducer": reducer,
                    "network": stage.network.structure(),
                    "parameters": stage.parameter_count,
                    "J_T": error,
                }
            )
    print_table(
        "5.6.1.2: the book has 246, 77, 46 and 14 parameters, and ends at J_T = 0.011", rows
    )


def two_tanks(quick: bool) -> Figure:
    train, validation, test = (
        TwoTank().log(100 if quick else 1000, noise=0.05, seed=s) for s in range(3)
    )
    columns, mean, scale = ["q1", "h2"], train.mean(), train.std()
    train, validation, test = (
        ((log - mean) / scale)[columns].to_numpy().T for log in (train, validation, test)
    )
    figure, rows = new_figure(9, 3.4), []
    panel = figure.subplots()
    panel.plot(mean.h2 + scale.h2 * test[1], color="0.7", lw=3, label="measured")
    for name, refine in (("frozen", False), ("all trained on", True))[quick:]:
        stages = models.grow_cascade(
            *train, 1 if quick else 3, validation=tuple(validation), refine=refine
        )
        estimates = [stage.simulate(test[0]) for stage in stages]
        errors = {
            f"{i} neurons": scale.h2 * np.sqrt(np.mean((e - test[1])[50:] ** 2))
            for i, e in enumerate(estimates)
        }
        rows.append({"hidden neurons": name, **errors})
        panel.plot(mean.h2 + scale.h2 * estimates[-1], lw=1, label=f"cascade, neurons {name}")
    panel.set(xlabel="sample", ylabel="level of tank 2, cm")
    panel.legend()
    print_table("5.6.2: free-run RMSE in cm on new data, with noise of 0.05 cm", rows)
    return figure


def cubic_data() -> tuple[Data, Data]:
    """Training and testing sets of 200 patterns for eq. 5.50, scaled into the range of tanh."""
    plant = Cubic()
    first, second = (plant.simulate(plant.excitation(200, seed=seed)[:, 0]) for seed in (0, 1))
    return (first[0], first[1] / 8.5), (second[0], second[1] / 8.5)


def graph_searches(quick: bool) -> None:
    (u, y), validation = cubic_data()
    fresh = Cubic().simulate(Cubic().excitation(2000, seed=2)[:, 0])
    searches = {f"tabu, list of {n}": {"method": "tabu", "tenure": n} for n in (3, 5, 10)}
    searches |= {"annealing": {"method": "annealing"}}
    searches |= {
        f"A*, {costs} costs": {"costs": costs} for costs in ("book", "linear", "logarithmic")
    }
    searches["A*, book costs"] |= {} if quick else {"budget": 558}
    rows, common = (
        [],
        {"bias": False, "output": "tanh", "budget": 5 if quick else 120, "tolerance": 0},
    )
    for name, settings in list(searches.items())[:: 4 if quick else 1]:
        found = models.search_dmlp(u, y, validation=validation, **common | settings)
        path = found.tested.iloc[found.path].drop(columns="network")
        if name in ("tabu, list of 3", "tabu, list of 10", "A*, book costs"):
            print_table(
                f"Tables 5.3-5.5: the path of {name}", path.rename_axis("number").reset_index()
            )
        unseen = models.relative_error(found.model.simulate(fresh[0]), fresh[1] / 8.5)
        rows.append(
            {"search": name, "tested": len(found.tested), **path.iloc[-1], "on new data": unseen}
        )
    print_table(
        "Table 5.2: the book has 0.145, 0.139 and 0.139 by tabu search, and 0.123 by A*", rows
    )

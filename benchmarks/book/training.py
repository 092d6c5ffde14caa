"""Sections 5.3 and 5.4: training networks."""

import numpy as np
import pandas as pd
from jax import numpy as jnp
from matplotlib.figure import Figure

from benchmarks.common import print_table
from jaxevo import models
from jaxevo.analysis.plots.canvas import new_figure
from jaxevo.models.plants import Narendra, signals


def staircase(u: np.ndarray) -> np.ndarray:
    """Eq. 5.19."""
    return 0.08 * np.floor(u).sum(axis=1)


def _book_fitness(population, state):
    """Eq. 5.20 for 100 pairs, clipped at zero. The score is minus the mean squared error."""
    return jnp.maximum(200 + 100 * population.score, 0)


def static_network(quick: bool) -> None:
    runs, epochs, random = (
        (2, 10, np.random.default_rng(0)) if quick else (40, 1000, np.random.default_rng(0))
    )
    network = models.MLP(inputs=2, hidden=(7, 4), output="tanh")
    u, grid = random.uniform(-5.12, 5.12, (100, 2)), random.uniform(-5.12, 5.12, (4000, 2))
    starts, soft = (
        random.uniform(-1, 1, (runs, network.size)),
        {"sigma": 0.05, "fitness": _book_fitness},
    )
    trainers = {
        "BP, rate 0.01": ("backprop", {"rate": 0.01}, ""),
        "BP, rate 0.1": ("backprop", {"rate": 0.1}, "0/0/100"),
        "BPA": ("adaptive-backprop", {}, "47/29/24"),
        "ESSS, eq. 5.20": ("esss", soft, "4/94/2"),
        "ESSS-SVA, eq. 5.20": ("esss-sva", soft, "32/68/0"),
        "ESSS, shifted fitness": ("esss", {"sigma": 0.05}, ""),
        "Levenberg-Marquardt": (
            "levenberg-marquardt",
            {"epochs": min(epochs, 60), "decay": 1.0},
            "",
        ),
    }
    rows = []
    for name, (method, settings, book) in list(trainers.items())[:: 3 if quick else 1]:
        weights = models.train(
            network, u, staircase(u), method, weights=starts, **{"epochs": epochs} | settings
        ).weights
        errors = models.evaluate(network, weights, grid, staircase(grid)) / np.mean(
            staircase(grid) ** 2
        )
        shares = np.bincount(np.digitize(errors, [0.1, 0.25]), minlength=3) * 100 / runs
        bins = "/".join(f"{share:.0f}" for share in shares)
        rows.append(
            {"trainer": name, "median J_T": float(np.median(errors)), "percent": bins, "book": book}
        )
    print_table("Table 5.1: J_T up to 0.1, up to 0.25, and above", rows)


def stochastic_algorithms(quick: bool) -> Figure:
    network, epochs = models.DMLP(bias=False, output="tanh"), 20 if quick else 10_000
    u, y = Narendra().simulate(signals.white_noise(500))
    settings = {"a": (0.1, epochs), "b": (0.1, epochs), "c": (1.0, 5 * epochs)}
    figure, rows = new_figure(11, 3.2), []
    for panel, (name, (sigma, length)) in zip(
        figure.subplots(1, 3, sharey=True), settings.items(), strict=True
    ):
        history = (
            500
            * models.train(
                network, u, y, f"stochastic-{name}", starts=4, epochs=length, sigma=sigma
            ).history
        )
        panel.semilogy(history.T, lw=0.7)
        panel.set(title=f"Algorithm {name.upper()}", xlabel="step")
        rows.append(
            {"algorithm": name.upper(), "median least SSE": float(np.median(history.min(axis=1)))}
        )
        if quick:
            break
    figure.axes[0].set_ylabel("sum of squared errors")
    print_table("Fig. 5.4: 500 samples of white noise; the book's best is 0.65", rows)
    return figure


def _book_steps(epoch):
    return jnp.where(epoch <= 200, 0.075, 0.015)


def forced_direction(quick: bool) -> Figure:
    network, plant = models.DMLP(output="tanh"), Narendra()
    test = plant.simulate(signals.two_sines())
    starts = np.random.default_rng(0).uniform(-0.5, 0.5, (2 if quick else 10, network.size))
    fdm = {
        "method": "esss-fdm",
        "epochs": 10 if quick else 5000,
        "sigma": _book_steps,
        "momentum": 0.0545,
    }
    trainers = {"ESSS-FDM": fdm, "ESSS-FDM on-line, 25 samples": fdm | {"batch": 25}}
    if not quick:
        trainers |= {
            "EDBP": {"method": "edbp"},
            "EDBP on-line": {"method": "edbp-online", "epochs": 20},
            "hybrid": {},
        }
    figure, rows = new_figure(9, 3.4), {}
    panel = figure.subplots()
    panel.plot(test[1], color="0.7", lw=3, label="plant")
    for excitation in ("white-noise", "steps")[quick:]:
        u, y = plant.simulate(plant.excitation(500, excitation)[:, 0])
        for name, settings in trainers.items():
            trained = models.train(network, u, y, weights=starts, **settings)
            errors = models.evaluate(network, trained.weights, *test) / np.mean(test[1] ** 2)
            rows.setdefault(name, {})[excitation] = f"{np.median(errors):.2g} ({errors.min():.2g})"
            if name in ("ESSS-FDM", "hybrid") and excitation == "steps":
                panel.plot(trained.model.simulate(test[0]), lw=1, label=f"{name}, trained on steps")
    panel.set(xlabel="k", ylabel="y")
    panel.legend()
    table = pd.DataFrame(rows).T.rename_axis("trainer").reset_index()
    print_table("5.4.2: median (least) J_T on eq. 5.33; the book has 0.0058", table)
    return figure

"""Chapter 4: landscapes that change."""

from matplotlib.figure import Figure

import jaxevo as je
from benchmarks.common import beside_book, print_table
from jaxevo.analysis.plots.canvas import new_figure


def slow_and_fast_change(quick: bool) -> Figure:
    cases = [{"half_period": 250, "sigma": 0.05}, {"half_period": 1, "sigma": 0.01}]
    measures = ["tracking_error", "adaptation"]
    results = je.sweep(
        "esss",
        "alternating-peaks",
        cases=cases,
        runs=10 if quick else 200,
        epochs=1000,
        measures=measures,
        trace="best_position",
    )
    table = results[measures].mean("run").reset_coords(drop=True).to_pandas()
    table["M at t=1"] = [
        je.severity("alternating-peaks", 1, half_period=case["half_period"]) for case in cases
    ]
    print_table(
        "4.3.1: slow and fast change; the book's M is 2.86e-9 and 1.84",
        table.assign(**{"M at t=1": table["M at t=1"].map("{:.4g}".format)}),
    )

    figure = new_figure(9, 3)
    for panel, case in zip(figure.subplots(1, 2, sharey=True), results.case, strict=True):
        panel.plot(results.epoch, results.trace_best_position.sel(case=case, run=0), lw=0.7)
        panel.set(
            title=f"peaks swap every {case.half_period.item()} epochs",
            xlabel="epoch",
            ylabel="best point",
        )
    return figure


def circling_peak(quick: bool) -> None:
    # The book's momentum of 7.5 for esss-fv loses the peak, and is probably a misprint.
    cases = [
        {"algorithm": "esss", "sigma": 0.5},
        {"algorithm": "esss-fdm", "sigma": 0.8, "momentum": 0.125},
        {"algorithm": "esss-vps", "sigma": 0.8},
        {"algorithm": "esss-fv", "sigma": 0.8, "momentum": 0.75},
    ][: 1 if quick else None]
    results = je.sweep(
        problem="circling-peak",
        cases=cases,
        breadth=[0.2, 2, 10],
        runs=10 if quick else 200,
        epochs=1000,
        measures="tracking_error",
    )
    table = results.tracking_error.mean("run").swap_dims(case="algorithm").to_pandas()
    print_table(
        "4.3.2: mean distance from the peak",
        beside_book(table, [[0.345, 0.206, 0.28, 0.303][: len(cases)]] * 3, ".3f"),
    )

"""The observers of sections 6.5.3 and 6.7.3, on starts that no design has seen."""

import time

import numpy as np
from matplotlib.figure import Figure

from benchmarks.common import print_table
from jaxevo import fdi
from jaxevo.analysis.plots.canvas import new_figure
from jaxevo.models.plants import Bioreactor, InductionMotor


def _figure(errors: dict[str, np.ndarray], title: str) -> Figure:
    figure = new_figure(8, 4)
    panel = figure.subplots()
    for name, own in errors.items():
        panel.semilogy(np.median(own, axis=0), label=name, linewidth=1)
    panel.set(xlabel="sample", ylabel="median norm of the state's error", title=title)
    figure.legend(loc="outside right center", frameon=False, fontsize="small")
    return figure


def bioreactor(quick: bool) -> Figure:
    plant, noise, truth = Bioreactor(), 2e-4**0.5, [0.21, 0.37]
    u, count = plant.usual_input(20 if quick else 200), 8 if quick else 512
    known, new = (
        fdi.trials(plant, u, truth, (0, 3), count, noise=noise, perturbation=0.05, seed=s)
        for s in (0, 1)
    )
    printed = fdi.trials(plant, u, truth, ([2.1, 1.6],) * 2, count, noise=noise, seed=2)
    observers = {
        "EKF, Q = 1e-6 I": fdi.ekf(plant, 1e-6, noise**2),
        "tuned EKF": fdi.tune_ekf(plant, known),
        "constant gain (0.58, 0.36)": fdi.fixed_gain(plant, [0.58, 0.36]),
    }
    if not quick:
        began, observers["evolved gain"] = time.perf_counter(), fdi.design_gain(plant, known)
        print(f"{observers['evolved gain'].equations(3)}\nin {time.perf_counter() - began:.0f} s")
    errors, rows = {name: new.errors(one) for name, one in observers.items()}, []
    for name, own in errors.items():
        whole, late = (np.sqrt(np.mean(part**2, axis=1)) for part in (own, own[:, len(u) // 2 :]))
        from_printed = np.sqrt(np.mean(printed.errors(observers[name]) ** 2, axis=1))
        rows.append(
            {
                "observer": name,
                "whole run": np.median(whole),
                "second half": np.median(late),
                "lost": f"{np.mean(late > 0.5):.1%}",
                "whole run from (2.1, 1.6)": np.median(from_printed),
            }
        )
    print_table("The bioreactor: medians of the RMS error of the state", rows)
    return _figure(errors, "The bioreactor")


def motor(quick: bool) -> Figure:
    plant, far, e = InductionMotor(), np.array([200, 200, 50, 50, 300.0]), np.eye(5)[:, :1]
    k = np.arange(20 if quick else 1000)[:, None]
    u, pushes = (
        plant.usual_input(len(k)),
        3 * np.sin(0.5 * np.pi * k) * np.cos(0.03 * np.pi * k) * e.T,
    )

    def trials(guesses: tuple[np.ndarray, np.ndarray], runs: int, seed: int = 0):
        return fdi.trials(
            plant, u, np.zeros(5), guesses, 4 if quick else runs, disturbance=pushes, seed=seed
        )

    known, new, printed = (
        trials((-far, far), 128),
        trials((-far, far), 500, 2),
        trials((far, far), 1),
    )
    second = fdi.euio(plant, e, 0.01, 0.01, 1e3, q_growth=1e3, r_growth=10)
    observers = {"case 1, constant": fdi.euio(plant, e, 0.1, 0.1, 1e3), "case 2, eq. 6.45": second}
    if not quick:
        observers["tuned EKF"] = fdi.tune_ekf(plant, known, "log")
        for name, criterion in {"evolved by eq. 6.36": "residual", "evolved": "log"}.items():
            began, observers[name] = (
                time.perf_counter(),
                fdi.design_covariances(second, known, criterion),
            )
            print(
                f"{name}, in {time.perf_counter() - began:.0f} s:\n{observers[name].equations(3)}"
            )
    errors, rows = {name: new.errors(one) for name, one in observers.items()}, []
    for name, own in errors.items():
        residual, prior = observers[name].record(
            u[:300], printed.y[0, :300], far, ("residual", "prior")
        )
        rows.append(
            {
                "observer": name,
                "median J_e": np.median(np.log10(own).mean(axis=1)),
                "mean J_e": np.log10(own).mean(),
                "ends below 0.1": f"{np.mean(own[:, -1] < 0.1):.0%}",
                "eq. 6.36, printed start": np.sum(residual**2) / np.trace(prior, 0, 1, 2).sum(),
            }
        )
    print_table("The motor: J_e is the mean of log10 of the state's error", rows)
    return _figure(errors, "The induction motor")

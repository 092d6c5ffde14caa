"""A sweep with a budget is shown by evaluations."""

import numpy as np
import pytest
from jax import numpy as jnp

import jaxevo as je

POP_SIZES = [4, 200]


def sphere(x):
    return jnp.sum(x**2)


SETTINGS = {"problem": sphere, "bounds": (-5, 5), "dim": 2, "runs": 5, "stride": 2}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A population of 200 fails after 4 epochs, and one of 4 succeeds after many more."""
    path = tmp_path_factory.mktemp("budget")
    grid = {"pop_size": POP_SIZES, "target": [1e-4, 1e-5], "trace": ["best_so_far", "spread"]}
    je.sweep("cma-es", **SETTINGS, **grid, budget=1000, out=path)
    return path


@pytest.fixture(scope="module")
def results(folder):
    return je.load(folder)


@pytest.mark.slow
def test_the_heat_map_shows_the_failing_cells_as_the_slowest(results, folder):
    assert results.success.mean(["run", "target"]).values.tolist() == [1, 0]
    spent = results.evaluations.mean("run").sortby("target").transpose("pop_size", "target")
    for source in (results, je.summarize(folder)):
        image = je.plots.heat_map(source, "target", "pop_size").axes[0].images[0].get_array()
        np.testing.assert_allclose(image, spent)
        assert image[0].max() < image[1].min() == 1000


def test_the_overview_shows_evaluations(results):
    assert je.plot(results).axes[1].get_title().startswith("Mean evaluations")


def test_convergence_is_by_evaluations(results):
    cells = results.sel(target=1e-5)
    panel = je.plots.convergence(cells).axes[0]
    assert panel.get_xlabel() == "evaluations"
    for line, size in zip(panel.lines, POP_SIZES, strict=True):
        cell = cells.sel(pop_size=size)
        x, y = line.get_data()
        assert (x[0], x[1], x[-1]) == (size, 3 * size, 1000)
        assert y[1] == pytest.approx(float(cell.trace_best_so_far.sel(epoch=2).median()))
        assert y[-1] == pytest.approx(float(cell.best_value.median()))


def test_ended_runs_drop_out_of_other_traces(results):
    cell = results.sel(target=1e-5)
    x, y = je.plots.convergence(cell, "spread").axes[0].lines[0].get_data()
    assert x[np.isfinite(y)].max() == cell.evaluations.sel(pop_size=4).max()


def test_epochs_remain_on_request(results):
    panel = je.plots.convergence(results, unit="epochs").axes[0]
    assert (panel.get_xlabel(), panel.lines[0].get_xdata()[1]) == ("epoch", 2)


def test_a_budget_may_be_an_axis_or_belong_to_a_case():
    grids = [{"budget": [100, 200]}, {"cases": [{"budget": 100}, {"budget": 200}]}]
    for grid in grids:
        summary = je.summarize(je.sweep(sigma=0.001, runs=3, **grid))
        assert summary.mean_evaluations.tolist() == [100, 200]


@pytest.mark.slow
def test_a_growing_population_needs_its_trace_of_evaluations():
    traces = ["best_so_far", "evaluations"]
    run = je.sweep("cma-es", **SETTINGS | {"runs": 1}, doublings=2, budget=3000, trace=traces)
    spent = run.trace_evaluations.dropna("epoch").values.ravel()
    assert set(np.diff(spent)) >= {12, 48}
    line = je.plots.convergence(run).axes[0].lines[0]
    assert line.get_xdata()[: len(spent)].tolist() == spent.tolist()
    panel = je.plots.convergence(run.drop_vars("trace_evaluations")).axes[0]
    assert panel.get_xlabel() == "evaluations, estimated"

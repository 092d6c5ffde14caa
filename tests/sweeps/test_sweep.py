import subprocess
import sys

import jax
import numpy as np
import pytest
import xarray as xr
from jax import numpy as jnp
from scipy import stats

import jaxevo as je
from jaxevo.algorithms import esss
from jaxevo.engine import tiles
from jaxevo.sweeps import batches, plan, tiers
from jaxevo.sweeps.cells import build_cells
from jaxevo.sweeps.grid import Grid


def sphere(x):
    return jnp.sum(x**2)


def assert_same_runs(a, b):
    for name in ("best_value", "best_x", "epochs_run", "evaluations", "success"):
        np.testing.assert_array_equal(a[name], b[name])


@pytest.fixture(scope="module")
def grid():
    return je.sweep(["esss"], "saddle", dim=[2, 5], sigma=[0.05, 0.1], runs=300, epochs=200)


def test_lists_become_dimensions(grid):
    assert grid.success.dims == ("algorithm", "dim", "sigma", "run")
    assert grid.best_x.sel(dim=2).isnull().all("run").values.tolist() == [
        [[False] * 2 + [True] * 3] * 2
    ]
    assert 0 < grid.success.sel(sigma=0.05).mean() < 1
    assert np.all((grid.epochs_run == grid.success_epoch) == grid.success)
    assert np.all(grid.epochs_run.values[~grid.success.values] == 200)
    assert np.all(grid.evaluations == 20 * (grid.epochs_run + 1))
    assert len(np.unique(grid.best_x.isel(coordinate=0))) == grid.success.size


def test_a_run_does_not_depend_on_the_grid_the_run_count_or_the_threads(grid, monkeypatch):
    monkeypatch.setattr(plan, "tiles_in_flight", lambda devices: 5)
    alone = je.sweep(esss(sigma=0.1), dim=5, runs=170, epochs=200)
    assert_same_runs(alone, grid.sel(algorithm="esss", dim=5, sigma=0.1, run=slice(169)))


def test_limits_do_not_change_the_course_of_a_run(grid):
    short = grid.sel(algorithm="esss", dim=2, sigma=0.05)
    long = je.sweep(dim=2, sigma=0.05, runs=300, epochs=400, early_stop=False)
    np.testing.assert_array_equal(
        long.success_epoch[short.success], short.epochs_run[short.success]
    )
    assert np.all(long.epochs_run == 400)


def test_new_numbers_and_more_cells_do_not_compile_again(grid, compilations):
    other = je.sweep(dim=2, sigma=[0.05, 0.07, 1], seed=[1, 2], runs=7, budget=1010, x0=[2, 0])
    assert not compilations
    assert other.evaluations.max() == 1000
    assert np.all(other.best_value.sel(seed=1) != other.best_value.sel(seed=2))


def test_cases_and_vector_axes():
    cases = [{"sigma": 0.1, "epochs": 3}, {"sigma": 0.2, "epochs": 5}]
    results = je.sweep(
        x0=je.axis({"near": [1, 0], "far": [3, 0]}), cases=cases, runs=4, early_stop=False
    )
    assert results.epochs_run.dims == ("x0", "case", "run")
    assert results.sigma.values.tolist() == [0.1, 0.2]
    assert np.all(results.epochs_run == results.epochs)
    assert je.summarize(results).index.names == ["x0", "sigma", "epochs"]
    again = je.replay(results, run=2, x0="far", case=1, trace=None)
    assert_same_runs(again, results.sel(run=2, x0="far", case=1))


def test_replay_repeats_a_run_and_its_traces_follow_from_its_population(grid):
    original = grid.sel(algorithm="esss", dim=5, sigma=0.1, run=211)
    again = je.replay(grid, run=211, dim=5, sigma=0.1)
    assert_same_runs(again, original)
    x = again.trace_population.values.astype(float)
    values = np.exp(-5 * (x**2).sum(-1)) + np.exp(-5 * ((x - np.eye(5)[0]) ** 2).sum(-1)) / 2
    expected = {
        "best": values.max(1),
        "best_so_far": np.maximum.accumulate(values.max(1)),
        "mean": values.mean(1),
        "spread": np.sqrt(x.var(1).mean(-1)),
        "sigma": 0.1,
        "position": x.mean(1),
    }
    for name, trace in expected.items():
        np.testing.assert_allclose(again[f"trace_{name}"], trace, rtol=1e-4, atol=1e-6)
    assert np.flatnonzero(x.mean(1)[:, 0] < 0.42).tolist() == [original.epochs_run]


@pytest.mark.parametrize("stride", [3, 7, 40])
def test_a_stride_samples_the_full_trace(grid, stride):
    full, sampled = (
        je.sweep(dim=2, sigma=0.05, runs=300, epochs=200, trace="best", stride=s)
        for s in (1, stride)
    )
    xr.testing.assert_equal(sampled.trace_best, full.trace_best[:, ::stride])
    assert np.all(full.trace_best.notnull() == (full.epoch <= full.epochs_run))
    np.testing.assert_array_equal(
        sampled.best_value, grid.best_value.sel(algorithm="esss", dim=2, sigma=0.05)
    )


def test_finished_runs_give_up_their_lanes(monkeypatch):
    lane_epochs, compiled = [], tiles.compiled

    def counting(program, table, device):
        def call(*arguments):
            tile, harvest = compiled(program, table, device)(*arguments)
            lane_epochs.append(int(harvest.steps) * program.layout.width)
            return tile, harvest

        return call

    monkeypatch.setattr(tiles, "compiled", counting)
    monkeypatch.setattr(plan, "tiles_in_flight", lambda devices: 1)
    # Many short cells, which a GPU too takes in its narrow tile.
    results = je.sweep(
        sigma=0.06, runs=8000, seed=range(2 if jax.default_backend() == "cpu" else 150)
    )
    assert sum(lane_epochs) < 1.3 * (results.epochs_run + 1).sum()


@pytest.mark.parametrize(("platform", "first"), [("cpu", 1024), ("gpu", 8192)])
def test_the_run_index_decides_the_program(platform, first):
    cells = build_cells(Grid.of({"dim": [3, 4]}, None))
    programs = [tiers.tiers_of(cell.task, range(20_001), (), platform) for cell in cells]
    shared, *exact = batches.batches_of(
        cells, programs, [np.array([5, first - 1, first, 20_000])] * 2
    )
    assert shared.take(9).tolist() == [[0, 5], [0, first - 1], [1, 5], [1, first - 1]]
    assert [batch.take(9)[:, 1].tolist() for batch in exact] == [[first, 20_000]] * 2
    assert [b.program.run_shapes.result.best_x.shape for b in (shared, *exact)] == [
        (5,),
        (3,),
        (4,),
    ]
    assert platform == "cpu" or exact[0].program.layout.width >= 8 * shared.program.layout.width


@pytest.mark.parametrize("algorithm", ["esss-sva", "esss-fdm"])
@pytest.mark.slow
def test_padded_coordinates_change_nothing(algorithm, monkeypatch):
    monkeypatch.setitem(tiers.FIRST_RUNS, jax.default_backend(), 1500)
    results = je.sweep(algorithm, dim=3, mutation="gaussian-normalized", sigma=0.1, runs=3000)
    assert results.best_x.shape == (3000, 3)
    for name in ("epochs_run", "best_value"):
        assert stats.ks_2samp(results[name][:1500], results[name][1500:]).pvalue > 1e-3


def test_own_functions_in_both_directions():
    def hill(x):
        return -sphere(x - 1)

    down = je.sweep(problem=sphere, x0=[2, 2], runs=10, target=1e-3)
    up = je.sweep(
        problem=hill, bounds=[(-3, 3), (None, 9)], x0=[0, 0], maximize=True, runs=10, target=-1e-3
    )
    assert down.success.all()
    assert up.success.all()
    np.testing.assert_allclose(up.best_x, 1, atol=0.04)


@pytest.mark.slow
def test_a_changed_global_is_seen_and_functions_of_one_name_stay_apart():
    offset = 0.0

    def shifted(x):
        return sphere(x) + offset

    before = je.sweep(problem=shifted, x0=[0.0], runs=2, epochs=5)
    offset = 10.0
    after = je.sweep(
        problem=[shifted, lambda x: sphere(x) + 20, lambda x: sphere(x) + 30],
        x0=[0.0],
        runs=2,
        epochs=5,
    )
    np.testing.assert_allclose(before.best_value, 0, atol=0.01)
    np.testing.assert_allclose(after.best_value.mean("run"), [10, 20, 30], atol=0.01)


def test_an_error_in_a_worker_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(tiles, "compiled", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        je.sweep(runs=500)


def test_importing_changes_no_jax_setting():
    check = "import jax; a = dict(jax.config.values); from jaxevo import *; "
    check += "assert a.items() <= jax.config.values.items()"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0

"""What particular algorithms do over whole runs."""

import jax
import numpy as np
import pytest
from jax import numpy as jnp
from scipy import stats

import jaxevo as je
from jaxevo import algorithms
from jaxevo.engine.program import Program
from jaxevo.problems import from_function, landscape
from jaxevo.sweeps.cells import build_cells
from jaxevo.sweeps.grid import Grid

KEY = jax.random.key(0)


def sphere(x):
    return jnp.sum(x**2)


@pytest.mark.parametrize(
    "settings", [{"algorithm": "esss-ls"}, {"algorithm": "cep"}, {"selection": "tournament"}]
)
@pytest.mark.slow
def test_five_thousand_individuals_take_little_memory(settings):
    (cell,) = build_cells(Grid.of(settings | {"pop_size": 5000, "dim": 10, "epochs": 2}, None))
    program = (
        jax.jit(lambda task: je.run(task.algorithm, task.problem, 0, epochs=2).result)
        .lower(cell.task)
        .compile()
    )
    assert (
        program.memory_analysis().temp_size_in_bytes
        < 100e6
        > Program.of(cell.task, (), "cpu").tile_bytes
    )
    assert program(cell.task).best_value > 0.48


@pytest.mark.slow
def test_angles_help_in_a_slanted_valley_and_plus_never_loses_its_best():
    def valley(x):
        return 1e4 * (x[0] - x[1]) ** 2 + (x[0] + x[1]) ** 2

    results = je.sweep(
        "es",
        valley,
        x0=[3, 3],
        angles=[False, True],
        plus=True,
        recombination="intermediate",
        runs=30,
        epochs=60,
        trace="best",
    )
    plain, turned = results.best_value.median("run")
    assert turned < plain / 100
    assert np.all(results.trace_best.diff("epoch") <= 0)


@pytest.mark.slow
def test_elitism_keeps_the_best():
    results = je.sweep(
        problem=sphere,
        x0=[1, 1],
        elitism=[0, 1],
        selection="tournament",
        runs=5,
        epochs=60,
        trace="best",
    )
    assert (results.trace_best.diff("epoch") <= 0).all(["run", "epoch"]).values.tolist() == [
        False,
        True,
    ]


@pytest.mark.slow
def test_bit_string_problems():
    results = je.sweep(
        ["sga", "gesa", "annealing"],
        lambda bits: bits.sum(),
        x0=np.zeros(30, bool),
        maximize=True,
        target=30,
        runs=10,
        budget=50_000,
    )
    assert results.success.all()
    assert np.all(results.best_x == 1)


def test_adaptive_random_search_tries_five_steps_from_one_point():
    algorithm, space = (
        algorithms.ars(pop_size=500),
        from_function(sphere, dim=1, bounds=(-50, 50)).space.replace(bounds=None),
    )

    def epoch(state, key):
        x, state = algorithm.ask(state, key)
        return algorithm.tell(state, jnp.zeros(500), key), x.std()

    spreads = jax.lax.scan(epoch, algorithm.init(space, KEY), jax.random.split(KEY, 330))[1]
    np.testing.assert_allclose(
        spreads,
        np.repeat([0, 100, 10, 1, 0.1, 0.01, 0.01, 100], [1, 100, 50, 33, 25, 20, 100, 1]),
        rtol=0.15,
    )


def test_salomons_search_on_the_sphere_in_30_dimensions():
    result = je.run(
        algorithms.salomon(pop_size=75, sigma=1),
        from_function(sphere, x0=np.ones(30)),
        0,
        epochs=150,
    ).result
    assert result.best_value < 1e-7
    assert result.evaluations == 1 + 75 * 77


@pytest.mark.slow
def test_cma_es_learns_an_ill_conditioned_rotated_bowl_in_float32():
    turn = stats.ortho_group.rvs(10, random_state=0) * np.geomspace(1, 1e3, 10)[:, None]
    results = je.sweep(
        "cma-es",
        lambda x: sphere(turn @ x),
        bounds=(-5, 5),
        dim=10,
        target=1e-8,
        budget=20_000,
        runs=30,
    )
    # The reference implementation takes about 4,500 evaluations.
    assert results.success.all()
    assert 3500 < results.evaluations.median() < 5500


@pytest.mark.slow
def test_restarts_with_larger_populations_solve_rastrigin():
    results = je.sweep(
        "cma-es",
        "rastrigin",
        dim=4,
        cases=[{"restarts": False}, {"doublings": 4}],
        budget=40_000,
        runs=20,
    )
    assert results.success.sel(case=0).mean() < 0.3 < 0.7 < results.success.sel(case=1).mean()
    assert results.restarts_made.sel(case=0).max() == 0 < results.restarts_made.sel(case=1).median()


@pytest.mark.slow
def test_population_size_varies_within_its_limits():
    sizes = je.sweep("esss-vps", runs=5, epochs=100, early_stop=False, trace="size").trace_size
    assert np.all(sizes.sel(epoch=0) == 20)
    assert 20 < sizes.sel(epoch=slice(1, None)).min() < sizes.max() <= 80


@pytest.mark.slow
def test_erosion_equals_its_formula_and_reports_dropped_peaks():
    algorithm, problem = (
        algorithms.esss_dof(sigma=0.01, max_peaks=3, trap_window=2, trap_factor=1e6),
        landscape("saddle"),
    )
    run, peaks = je.run(algorithm, problem, 0, epochs=0), []
    for epoch in range(1, 12):
        run = je.run(algorithm, problem, run, epochs=epoch)
        x, values = (
            np.asarray(run.state.population.x, float),
            np.asarray(run.state.population.score, float),
        )

        def depth(peaks, x=x):
            return sum(
                h * stats.multivariate_normal(m, c).pdf(x) / stats.multivariate_normal(m, c).pdf(m)
                for h, m, c in peaks
            )

        kept = peaks[-3:]
        if epoch % 2 == 0:
            peaks.append(
                (
                    np.maximum(values - depth(kept), 0).max(),
                    x.mean(0),
                    np.cov(x.T, bias=True) + 1e-6 * np.eye(2),
                )
            )
            kept.append(peaks[-1])
        np.testing.assert_allclose(run.state.memory["depth"], depth(kept), atol=1e-4)
    assert run.result.reported == {"erosions": 5, "peaks_dropped": 2}


@pytest.mark.slow
def test_erosion_leaves_a_local_minimum_of_a_negative_objective():
    def wells(x):
        return -jnp.exp(-5 * sphere(x)) - 0.5 * jnp.exp(-5 * sphere(x - jnp.array([1, 0]))) - 7

    results = je.sweep(
        ["esss", "esss-dof"], wells, x0=[1, 0], sigma=0.04, target=-7.9, epochs=1500, runs=30
    )
    assert results.success.mean("run").values.tolist() == pytest.approx([0, 1], abs=0.25)


@pytest.mark.slow
def test_all_mechanisms_combine():
    algorithm = algorithms.esss_fv(mutation="cauchy-spherical", sigma=0.02)
    for variant in (
        algorithms.esss_als,
        algorithms.esss_sva,
        algorithms.esss_ip,
        algorithms.esss_dof_star,
    ):
        algorithm = variant(algorithm)
    assert len(algorithm.adaptation) == 2
    results = je.sweep(algorithm, growth=[1.05, 1.2], runs=10, epochs=500)
    assert results.success.mean() > 0.8
    assert results.erosions.max() > 0


@pytest.mark.slow
def test_any_rate_may_follow_a_schedule():
    steps = {
        "linear": (je.schedules.Linear(0.1, 0.02, 4), [0.1, 0.08, 0.06, 0.04, 0.02, 0.02]),
        "exponential": (
            je.schedules.Exponential(0.1, 0.5, 2),
            [0.1, 0.1, 0.05, 0.05, 0.025, 0.025],
        ),
        "logarithmic": (je.schedules.Logarithmic(0.1), 0.1 / (1 + np.log(np.arange(1, 7)))),
        "function": (lambda t: 0.1 / (1 + t), 0.1 / np.arange(1, 7)),
    }
    for schedule, expected in steps.values():
        np.testing.assert_allclose(
            [je.schedules.at_epoch(algorithms.esss(sigma=schedule), t).sigma for t in range(6)],
            expected,
            1e-5,
        )
    schedule, expected = steps["function"]
    results = je.sweep(
        "esss-fdm", sigma=schedule, momentum=steps["linear"][0], runs=1, epochs=5, trace="sigma"
    )
    np.testing.assert_allclose(results.trace_sigma[0], expected, 1e-5)


@pytest.mark.slow
def test_evosax_strategies_of_both_kinds():
    results = je.sweep(
        "evosax", sphere, strategy=["SNES", "PSO"], dim=3, bounds=(-5, 5), runs=5, epochs=200
    )
    assert np.all(results.best_value < 1e-3)
    with pytest.raises(je.UsageError, match="Did you mean"):
        je.sweep("evosax", strategy="simplega")

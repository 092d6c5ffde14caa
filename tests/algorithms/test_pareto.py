"""Several objectives, and islands."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax import numpy as jnp
from pymoo.indicators.hv import HV
from pymoo.operators.survival.rank_and_crowding.metrics import calc_crowding_distance
from pymoo.problems import get_problem
from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting

import jaxevo as je
from jaxevo.algorithms import esss, islands
from jaxevo.engine import pareto
from jaxevo.engine.population import Population, State
from jaxevo.operators.multi_objective import Goals, ParetoReservation
from jaxevo.problems import from_function, landscape
from jaxevo.problems.tradeoffs import TRADEOFFS


@given(
    st.integers(0, 1000),
    st.sampled_from([(1, 2), (70, 2), (45, 3), (20, 5)]),
    st.sampled_from([1, 9]),
)
def test_sorting_and_hypervolume_agree_with_pymoo(seed, shape, digits):
    points, corner = np.random.default_rng(seed).random(shape).round(digits), np.full(shape[1], 0.9)
    ranks = NonDominatedSorting().do(points, return_rank=True)[1]
    np.testing.assert_array_equal(je.pareto_ranks(points), ranks)
    assert je.hypervolume(points, corner) == pytest.approx(HV(ref_point=corner)(points))
    assert je.hypervolume(-points, -corner, maximize=True) == je.hypervolume(points, corner)


def test_crowding_agrees_with_pymoo_in_every_front():
    points = np.random.default_rng(0).random((80, 3)).astype(np.float32)
    ranks = je.pareto_ranks(points)
    ours = np.asarray(jax.jit(pareto.crowding)(-points, ranks))
    for rank in range(3):
        expected = calc_crowding_distance(points[ranks == rank])
        np.testing.assert_allclose(ours[ranks == rank], expected, rtol=1e-4)


def test_bad_values_and_broken_constraints_come_last():
    assert je.pareto_ranks([[np.nan, 0], [5, 5], [6, 6]]).tolist() == [2, 0, 1]
    assert je.hypervolume([[np.nan, 0], [1, 1]], 2) == 1
    scores, violations = jnp.array([[9.0, 9], [8, 8], [0, 1], [1, 0]]), jnp.array([2.0, 1, 0, 0])
    assert pareto.fronts(scores, violations).tolist() == [2, 1, 0, 0]


@pytest.mark.parametrize("name", TRADEOFFS)
def test_the_suites_agree_with_pymoo(name):
    problem = landscape(name)
    x = np.random.default_rng(0).random((5, problem.space.dim)).astype(np.float32)
    expected = get_problem(name, n_var=problem.space.dim).evaluate(x.astype(float))
    np.testing.assert_allclose(jax.jit(problem.evaluate)(x, 0, None).values, expected, 1e-3, 1e-4)


@pytest.mark.slow
def test_nsga2_finds_the_front_in_a_sweep_that_is_stored_and_compared(tmp_path):
    results = je.sweep(
        "nsga2",
        "zdt1",
        dim=8,
        pop_size=40,
        crossover_rate=[0, 0.9],
        runs=8,
        epochs=80,
        out=tmp_path,
    )
    assert je.load(tmp_path).equals(results)
    run = results.sel(crossover_rate=0.9, run=3)
    first, second = run.front_value.values.T
    np.testing.assert_allclose(second, 1 - np.sqrt(first), atol=0.06)
    np.testing.assert_array_equal(run.front_x[:, 0], first)
    assert float(run.hypervolume) == pytest.approx(je.hypervolume(run.front_value, 1.1), rel=1e-5)
    # The whole front has 0.8767.
    assert je.summarize(results).mean_hypervolume[0.9] > 0.85
    assert je.compare(results, "crossover_rate").better.tolist() == ["0.9"]
    je.report(results, tmp_path / "page.html")
    assert "on the hypervolume" in (tmp_path / "page.html").read_text()


def two_wishes(x):
    return jnp.stack([x[0] ** 2 + x[1] ** 2, -((x[0] - 2) ** 2) - x[1] ** 2])


@pytest.mark.slow
def test_a_users_problem_with_mixed_directions_and_a_constraint():
    settings = {"bounds": (-4, 4), "dim": 2, "objectives": 2, "maximize": [False, True]}
    results = je.sweep(
        "nsga2",
        two_wishes,
        constraints=lambda x: 1 - x[0],
        pop_size=20,
        runs=2,
        epochs=60,
        **settings,
    )
    x = results.front_x.values
    assert np.nanmin(x[..., 0]) == pytest.approx(1.02, abs=0.02)
    assert np.nanmax(x[..., 0]) == pytest.approx(2, abs=0.1)
    with pytest.raises(je.UsageError, match="objectives= declares"):
        je.sweep("nsga2", two_wishes, bounds=(-4, 4), dim=2)


@pytest.mark.slow
def test_goals_lead_to_the_best_first_objective_that_meets_them():
    problem = from_function(two_wishes, bounds=(-4, 4), dim=2, objectives=2, maximize=[False, True])
    algorithm = je.algorithms.goal_ga(pop_size=30, goals=[2.25, -1], inserted=25)
    x = je.run(algorithm, problem, 0, epochs=80).state.population.x
    assert 0.9 < np.median(x[:, 0]) < 1.5


def state_of(values):
    values = jnp.array(values, float)
    space = je.Space(0.0, maximize=(False,) * values.shape[1])
    population = Population(jnp.arange(len(values)), -values)
    return State.initial(population.x, space, 1.0).replace(population=population)


def test_goals_rank_by_priority_then_by_the_summed_miss_then_by_accuracy():
    # The means, and so the goals, are 4, 4 and 4.
    state = state_of([[3, 3, 3], [1, 4, 4], [0, 5, 4], [0, 6, 9], [7, 6, 4], [13, 0, 0]])
    fitness = Goals(priorities=(1, 0, 0))(state.population, state)
    assert np.argsort(-fitness).tolist() == [1, 0, 2, 3, 4, 5]


@pytest.mark.slow
def test_reservation_keeps_the_non_dominated_and_lets_objectives_take_turns():
    def survivors(parents, offspring, **settings):
        state, newborn = state_of(parents), state_of(offspring).population
        kept = ParetoReservation(**settings)(None, newborn, state)
        return sorted((-kept.score).astype(int).tolist())

    assert survivors([[0, 9], [5, 5]], [[4, 6], [9, 0]]) == [[0, 9], [9, 0]]
    assert survivors([[1, 1], [3, 3], [2, 9]], [[9, 2], [4, 4]]) == [[1, 1], [2, 9], [9, 2]]
    assert survivors([[1, 2], [2, 1]], [[8, 8], [9, 9]], inserted=1) == [[1, 2], [8, 8]]


def test_migration_alone_carries_progress_to_an_island_that_cannot_move():
    problem = from_function(lambda x: jnp.sum(x**2), x0=[3.0, 3.0])
    members = [
        esss(pop_size=8, sigma=0.3, selection="tournament"),
        esss(pop_size=6, sigma=0, elitism=1),
    ]
    for interval, is_helped in ((10, True), (1000, False)):
        run = je.run(islands(members, interval=interval), problem, 0, epochs=100)
        assert run.result.evaluations == 101 * 14
        assert (run.state.population.score[8:].max() > -1) == is_helped

import jax
import numpy as np
import pytest
from jax import numpy as jnp
from scipy import stats

import jaxevo as je
from jaxevo.engine.population import State
from jaxevo.operators.selection import Roulette
from jaxevo.operators.shaping import SHAPINGS

NAN, INF = np.nan, np.inf


def state_with(values, maximize=True):
    space = je.Space(jnp.zeros(1), maximize=maximize)
    state = State.initial(jnp.zeros((len(values), 1)), space, 1.0)
    return state.replace(population=state.population.scored(jnp.array(values, float), space))


def shares(name, values, maximize=True):
    state = state_with(values, maximize)
    fitness = np.asarray(SHAPINGS[name](state.population, state), float)
    return fitness / fitness.sum()


def picks(state, fitness, count=100_000):
    chosen = jax.jit(lambda f: Roulette()(jax.random.key(0), f, state, count))(jnp.asarray(fitness))
    return np.bincount(chosen, minlength=len(fitness))


@pytest.mark.parametrize(
    ("name", "maximize", "expected"),
    [
        ("raw", True, [3, 0, 1, 1]),
        ("shifted", True, np.array([4, 0, 2, 2]) + 1 / 16),
        ("shifted", False, np.array([0, 4, 2, 2]) + 1 / 16),
        ("scale-free", True, np.array([1, 0, 0.5, 0.5]) + 1 / 16),
        ("rank", False, [1, 4, 2.5, 2.5]),
    ],
)
def test_shaping_follows_its_formula(name, maximize, expected):
    np.testing.assert_allclose(
        shares(name, [3, -1, 1, 1], maximize), expected / np.sum(expected), 1e-6
    )


def test_rank_of_a_large_population_equals_scipy():
    values = np.random.default_rng(0).integers(0, 50, 300)
    np.testing.assert_allclose(
        shares("rank", values), stats.rankdata(values) / (300 * 301 / 2), 1e-6
    )


@pytest.mark.parametrize("name", SHAPINGS)
@pytest.mark.parametrize(
    "values", [[NAN, 2, -INF, 1], [NAN, 3e38, -INF, -3e38], [NAN, INF, NAN, 0]]
)
def test_bad_values_are_never_selected_and_extremes_do_not_overflow(name, values):
    state = state_with(values)
    counts = picks(state, SHAPINGS[name](state.population, state), 1000)
    assert counts[0] == counts[2] == 0
    assert counts[1] > counts[3]


@pytest.mark.parametrize("name", SHAPINGS)
@pytest.mark.parametrize("value", [-5.0, 0.0, 7.0, NAN])
def test_equal_values_select_uniformly(name, value):
    state = state_with([value] * 7)
    assert stats.chisquare(picks(state, SHAPINGS[name](state.population, state))).pvalue > 1e-4


@pytest.mark.parametrize("size", [3, 20, 50, 1000])
def test_roulette_selects_in_proportion(size):
    fitness = np.random.default_rng(size).uniform(0.1, 1, size) * (np.arange(size) % 3 != 2)
    counts = picks(state_with(fitness), fitness * 1e-25)
    assert not counts[fitness == 0].any()
    expected = fitness / fitness.sum() * counts.sum()
    assert stats.chisquare(counts[fitness > 0], expected[fitness > 0]).pvalue > 1e-4

"""Single operators against their definitions."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax import numpy as jnp
from scipy import stats

import jaxevo as je
from jaxevo.engine import linear, ordering
from jaxevo.engine.population import State
from jaxevo.engine.space import Box
from jaxevo.operators import bit_strings, bounds, selection, survival
from jaxevo.operators.local_selection import LocalSelection
from jaxevo.operators.mutation import InBall, OneCoordinate
from jaxevo.operators.recombination import Recombination
from jaxevo.operators.self_adaptation import rotated

KEY = jax.random.key(0)


def state_of(x, scores=None, sigma=1.0, **space):
    x = jnp.asarray(x)
    space = je.Space(x[0], maximize=True, **space)
    state = State.initial(x, space, sigma)
    scores = jnp.zeros(len(x)) if scores is None else jnp.asarray(scores, float)
    return state.replace(population=state.population.scored(scores, space), epoch=state.epoch + 1)


def assert_frequencies(picks, expected):
    counts, expected = (
        np.bincount(np.ravel(picks), minlength=len(expected)),
        np.asarray(expected, float),
    )
    assert not counts[expected == 0].any()
    assert (
        stats.chisquare(
            counts[expected > 0], (expected / expected.sum() * counts.sum())[expected > 0]
        ).pvalue
        > 1e-4
    )


@jax.jit
def orderings(first, second):
    return ordering.count_above([first, second]), ordering.greatest([first, second], 3)


@pytest.mark.parametrize("size", [5, 450])
@given(seed=st.integers(0, 10**6))
def test_ordering_equals_python_tuples(size, seed):
    first, second = np.random.default_rng(seed).integers(0, 4, (2, size)).astype(np.float32)
    above, best = orderings(first, second)
    combined = 4 * first + second
    np.testing.assert_array_equal(above, (combined[:, None] > combined).sum(0))
    assert best.tolist() == sorted(range(size), key=lambda i: -combined[i])[:3]


@pytest.mark.parametrize("size", [1, 6, 40])
def test_cholesky_equals_numpy(size):
    root = np.random.default_rng(0).normal(size=(size, 2 * size))
    lower, inverse = linear.cholesky_and_inverse(jnp.asarray(root @ root.T))
    np.testing.assert_allclose(lower, np.linalg.cholesky(root @ root.T), atol=1e-4)
    np.testing.assert_allclose(np.asarray(inverse) @ np.asarray(lower), np.eye(size), atol=1e-5)


@pytest.mark.parametrize(
    ("operator", "expected"),
    [
        (selection.Tournament(3), np.diff(np.arange(5) ** 3)[[2, 0, 3, 1]]),
        (selection.RankSelection(1.0), [1, 1, 1, 1]),
        (selection.RankSelection(2.0), [5, 1, 7, 3]),
        (selection.Truncation(0.5), [1, 0, 1, 0]),
        (selection.Uniform(), [1, 1, 1, 1]),
    ],
)
def test_selection_frequencies(operator, expected):
    state = state_of(np.zeros((4, 1)), [5, -1, 900, 2])
    assert_frequencies(operator(KEY, state.population.score, state, 40_000), expected)


def test_local_selection_follows_eq_2_6():
    state, fitness = state_of([[0.0], [1], [2], [9], [9.5]]), jnp.array([1, 2, 3, 1e-30, 3e-30])
    picks = jax.jit(jax.vmap(lambda key: LocalSelection(1.2)(key, fitness, state, 5)))(
        jax.random.split(KEY, 10_000)
    )
    expected = [[1, 2, 0, 0, 0], [1, 2, 3, 0, 0], [0, 2, 3, 0, 0], [0, 0, 0, 1, 3], [0, 0, 0, 1, 3]]
    for centre, weights in enumerate(expected):
        assert_frequencies(picks[:, centre], weights)


def test_mixed_selection_alternates():
    state, fitness = state_of([[0.0], [9]]), jnp.array([1e-6, 1])
    mixed = LocalSelection(1.0, 2, 3)
    assert [int(mixed(KEY, fitness, state.replace(epoch=t), 2)[0]) for t in range(1, 8)] == [
        0,
        0,
        1,
        1,
        1,
        0,
        0,
    ]


@pytest.mark.parametrize(
    ("operator", "expected"),
    [
        (bounds.Clip(), [[0.25, 0, 2], [1, 7, 2], [0, 0, 2]]),
        (bounds.Reflect(), [[0.25, 3, 2], [0.75, 7, 2], [0.5, 1, 2]]),
        (bounds.Wrap(), [[0.25, 0, 2], [0.25, 7, 2], [0.5, 0, 2]]),
    ],
)
def test_boundaries(operator, expected):
    box = Box(jnp.array([0, 0, 2.0]), jnp.array([1, jnp.inf, 2]))
    np.testing.assert_allclose(
        operator(jnp.array([[0.25, -3, 2], [1.25, 7, 5], [-3.5, -1, 0]]), box), expected
    )


@pytest.mark.parametrize(
    ("kind", "parents_seen", "is_between"),
    [
        ("none", 1, False),
        ("discrete", 2, False),
        ("intermediate", 1, True),
        ("global-discrete", 9, False),
        ("global-intermediate", 30, True),
    ],
)
def test_recombinations_of_eq_1_4(kind, parents_seen, is_between):
    state = state_of(np.repeat(np.arange(9.0)[:, None], 30, axis=1))
    children = np.asarray(Recombination(kind)(KEY, state.population, state).x)
    assert max(len(set(child)) for child in children) == parents_seen
    assert np.any(children % 1 != 0) == is_between
    assert 0 <= children.min() < children.max() <= 8


@pytest.mark.parametrize("dim", [2, 3, 6])
def test_each_angle_turns_one_plane_of_its_own(dim):
    count, planes = dim * (dim - 1) // 2, set()
    for angles in 0.3 * np.eye(count):
        matrix = np.asarray(rotated(jnp.eye(dim), jnp.tile(angles, (dim, 1))))
        np.testing.assert_allclose(matrix @ matrix.T, np.eye(dim), atol=1e-6)
        assert np.trace(matrix) == pytest.approx(dim - 2 + 2 * np.cos(0.3))
        planes.add(tuple(np.flatnonzero(np.diag(matrix) < 0.99)))
    assert len(planes) == count


def test_one_point_crossover_swaps_tails_at_its_rate():
    state = state_of(np.tile([[False] * 6, [True] * 6], (2000, 1)))
    children = np.asarray(bit_strings.OnePointCrossover(0.6)(KEY, state.population, state).x)
    assert np.all(children[0::2] == ~children[1::2])
    assert np.all(np.diff(children[0::2].astype(int)) >= 0)
    assert_frequencies(children[0::2].sum(1), [0.4] + [0.12] * 5 + [0])


@pytest.mark.parametrize(
    ("operator", "rate"),
    [
        (bit_strings.BitFlip(0.033), 0.033),
        (bit_strings.VaryingBitFlip(0.5), 0.139 * 0.5),
        (OneCoordinate(), 1 / 50),
    ],
)
def test_rates_of_flipping(operator, rate):
    state = state_of(np.zeros((20_000, 50), bool))
    assert float(operator(KEY, state.population, state).x.mean()) == pytest.approx(rate, rel=0.03)


@pytest.mark.parametrize("gray", [False, True])
def test_encoding_and_decoding_agree(gray):
    state = state_of(np.arange(-3.0, 5)[:, None], domain=Box(jnp.array([-3.0]), jnp.array([4.0])))
    coded = bit_strings.BinaryCode(3, gray).init(KEY, state).population
    np.testing.assert_allclose(coded.x, state.population.x, atol=1e-6)
    changes = np.sum(np.diff(coded.traits["genes"], axis=0), axis=1)
    assert changes.tolist() == ([1] * 7 if gray else [1, 2, 1, 3, 1, 2, 1])


@pytest.mark.slow
def test_algorithm_c_samples_the_ball_uniformly():
    state = state_of(np.ones((20_000, 3)), sigma=2.0)
    radii = np.linalg.norm(InBall()(KEY, state.population, state).x - 1, axis=1) / 2
    assert stats.kstest(radii**3, "uniform").pvalue > 1e-4


def test_metropolis_accepts_with_the_boltzmann_probability():
    state, rule = state_of(np.zeros((20_000, 1))), survival.Metropolis(2.0)
    worse = state.population.replace(score=state.population.score - 3)
    assert_frequencies(
        rule(KEY, worse, rule.init(KEY, state))[0].score < 0, [1 - np.exp(-1.5), np.exp(-1.5)]
    )

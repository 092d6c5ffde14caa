import jax
import numpy as np
import pytest
from jax import numpy as jnp
from jax.extend.random import threefry_2x32
from scipy import stats

from jaxevo.engine import arrays, elementary, sampling, threefry
from jaxevo.operators.mutation import MUTATIONS

KEY = jax.random.key(7)
LEVEL = 1e-4


def draw(sampler, shape, key=KEY):
    return np.asarray(jax.jit(lambda key: sampler(key, shape))(key), float)


def test_twenty_rounds_equal_jax():
    key, counters = jax.random.bits(KEY, (2,)), jax.random.bits(jax.random.key(1), (2, 500))
    ours = threefry.threefry(key, *counters, rounds=20)
    np.testing.assert_array_equal(ours, threefry_2x32(key, counters))


def test_thirteen_rounds_give_the_published_answer():
    key = jnp.array([0x13198A2E, 0x03707344], jnp.uint32)
    words = threefry.threefry(key, jnp.uint32(0x243F6A88), jnp.uint32(0x85A308D3))
    assert list(map(int, words)) == [0xBA3E4725, 0xF27D669E]


def test_the_cpu_and_gpu_forms_draw_the_same_numbers(monkeypatch):
    numbers = []
    for is_cpu in (True, False):
        for module in (threefry, arrays):
            monkeypatch.setattr(module, "on_cpu", lambda is_cpu=is_cpu: is_cpu)
        numbers.append([draw(sampler, (7, 3)) for sampler in (sampling.normal, sampling.bits)])
    np.testing.assert_allclose(*numbers, rtol=1e-5)


@pytest.mark.parametrize(
    ("sampler", "law"),
    [
        (sampling.uniform, stats.uniform),
        (sampling.normal, stats.norm),
        (sampling.cauchy, stats.cauchy),
    ],
)
def test_distribution_and_tails(sampler, law, x64):
    values = draw(sampler, (2_000_001,))
    assert stats.kstest(values[::4], law.cdf).pvalue > LEVEL
    tails = np.array([1e-5, 1e-4, 1e-3, 1e-2, 0.1])
    edges = np.concatenate([[0], tails, 1 - tails[::-1], [1]])
    counts = np.histogram(law.cdf(values), edges)[0]
    assert stats.chisquare(counts, np.diff(edges) * len(values)).pvalue > LEVEL


@pytest.mark.parametrize("limit", [1, 7, 2**16 + 1, 2**31 - 1])
def test_integers_are_the_high_word_of_the_product(limit):
    expected = (np.asarray(sampling.bits(KEY, (999,)), np.uint64) * np.uint64(limit)) >> np.uint64(
        32
    )
    np.testing.assert_array_equal(sampling.integers(KEY, (999,), limit), expected)


@pytest.mark.parametrize("power", [1, 2])
def test_numbers_are_independent_across_places_runs_and_epochs(power):
    def numbers(run):
        run_key = threefry.split(KEY, 1, run)[0]
        keys = [key for epoch in (0, 1) for key in threefry.split(run_key, 2, epoch)]
        return jnp.concatenate([sampling.normal(key, (8,)) for key in [run_key, *keys]])

    values = np.asarray(jax.jit(jax.vmap(numbers))(jnp.arange(40_000)), float) ** power
    with_next_run = np.hstack([values[0::2], values[1::2]])
    correlations = np.corrcoef(with_next_run.T)[np.triu_indices(80, 1)]
    assert np.abs(correlations).max() < 5 / np.sqrt(len(with_next_run))


@pytest.mark.parametrize("dim", [1, 2, 7])
@pytest.mark.parametrize(
    ("name", "law"),
    [("gaussian-spherical", stats.halfnorm), ("cauchy-spherical", stats.halfcauchy)],
)
def test_spherical_mutations_in_radius_and_direction(name, law, dim):
    steps = draw(MUTATIONS[name].noise, (50_000, dim))
    radius = np.linalg.norm(steps, axis=1)
    assert stats.kstest(radius, law.cdf).pvalue > LEVEL
    for axis in (np.eye(dim)[-1], np.ones(dim) / np.sqrt(dim)):
        cosine = steps @ axis / radius
        assert abs(stats.spearmanr(radius, cosine.round(5)).statistic) < 0.02
        if dim == 1:
            assert stats.binomtest(int((cosine > 0).sum()), len(cosine)).pvalue > LEVEL
        else:
            on_sphere = stats.beta((dim - 1) / 2, (dim - 1) / 2, loc=-1, scale=2)
            assert stats.kstest(cosine, on_sphere.cdf).pvalue > LEVEL


@pytest.mark.parametrize(
    ("name", "law"),
    [
        ("gaussian", stats.norm),
        ("gaussian-normalized", stats.norm(scale=1 / 3)),
        ("cauchy", stats.cauchy),
    ],
)
def test_coordinatewise_mutations(name, law):
    steps = draw(MUTATIONS[name].noise, (10_000, 9))
    assert stats.kstest(steps.ravel(), law.cdf).pvalue > LEVEL
    assert np.abs(stats.spearmanr(np.abs(steps)).statistic - np.eye(9)).max() < 0.05


def test_polynomials_agree_with_numpy():
    t = np.linspace(-1, 1, 100_001, dtype=np.float32)
    np.testing.assert_allclose(
        elementary.quarter_sine(t), np.sin(np.pi / 2 * t.astype(float)), 3e-7
    )
    np.testing.assert_allclose(
        elementary.cos_of_turns(8 * t), np.cos(16 * np.pi * t.astype(float)), atol=2e-6
    )
    x = np.geomspace(1e-12, 10, 100_001).astype(np.float32)
    np.testing.assert_allclose(elementary.log_of_positive(x), np.log(x.astype(float)), 5e-7)

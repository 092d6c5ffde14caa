import jax
import numpy as np
import pytest
from flax import struct
from jax import numpy as jnp

import jaxevo as je
from jaxevo.algorithms import esss
from jaxevo.problems import from_function, landscape


def sphere(x):
    return jnp.sum(x**2)


def assert_same(a, b):
    jax.tree.map(np.testing.assert_array_equal, a, b)


def test_twenty_epochs_equal_ten_saved_and_ten_resumed():
    algorithm, problem = esss(), landscape("rastrigin")
    saved = jax.device_get(je.run(algorithm, problem, 3, epochs=10))
    assert_same(
        je.run(algorithm, problem, saved, epochs=20), je.run(algorithm, problem, 3, epochs=20)
    )


def test_run_works_under_jit_and_vmap(x64):
    def best(key, sigma):
        return je.run(esss().replace(sigma=sigma), landscape("saddle"), key, epochs=500).result

    keys, sigmas = jax.random.split(jax.random.key(0), 2), jnp.array([1e-4, 0.2])
    with jax.numpy_rank_promotion("raise"):
        result = jax.jit(jax.vmap(best))(keys, sigmas)
    assert result.success.tolist() == [False, True]
    assert result.epochs_run[0] == 500 > result.epochs_run[1]
    assert result.best_x.dtype == result.best_value.dtype == (np.float64 if x64 else np.float32)


def test_new_numbers_do_not_compile_again(compilations):
    problem = from_function(sphere, x0=[1, 2, 3, 4, 5, 6])
    je.run(esss(sigma=0.1), problem, 0, epochs=5)
    assert compilations
    compilations.clear()
    result = je.run(esss(sigma=1), problem, 1, budget=110).result
    assert not compilations
    assert (result.evaluations, result.epochs_run) == (100, 4)


def test_ask_and_tell_by_hand():
    algorithm, space = esss(sigma=0.1), from_function(sphere, x0=[2, 2]).space
    state = algorithm.init(space, jax.random.key(0))
    ask, tell = jax.jit(algorithm.ask), jax.jit(algorithm.tell)
    with pytest.raises(je.UsageError, match="state that ask returned"):
        tell(state, np.zeros(20), jax.random.key(0))
    for key in jax.random.split(jax.random.key(1), 100):
        x, state = ask(state, key)
        state = tell(state, np.sum(np.asarray(x) ** 2, axis=1), key)
    assert state.epoch == 100
    assert np.linalg.norm(state.population.mean()) < 0.3


class LeadingOnesTrailingZeros(je.Problem):
    def evaluate(self, x, epoch, key):
        ones, zeros = jnp.cumprod(x, axis=1), jnp.cumprod(~x[:, ::-1], axis=1)
        return je.Evaluation(jnp.stack([ones.sum(1), -zeros.sum(1)], axis=1))


class BitFlips(struct.PyTreeNode):
    rate: float

    def init(self, key, state):
        return state.replace(
            population=state.population.replace(traits={"age": jnp.zeros(len(state.population.x))})
        )

    def __call__(self, key, population, state):
        flips = jax.random.bernoulli(key, self.rate, population.x.shape)
        return population.replace(
            x=population.x ^ flips, traits={"age": population.traits["age"] + 1}
        )


def undominated(population, state):
    own, other = population.score[:, None], population.score[None]
    beaten_by = jnp.sum(jnp.all(other >= own, -1) & jnp.any(other > own, -1), axis=1)
    return 1 / (1.0 + beaten_by) ** 2 / jnp.sum(jnp.all(other == own, -1), axis=1)


BITS = LeadingOnesTrailingZeros(je.Space(np.arange(8) % 2 == 1, maximize=(True, False)), None)
ON_BITS = je.Evolution(pop_size=60, shaping=undominated, mutation=BitFlips(0.03))


def test_bit_strings_with_two_objectives():
    run = je.run(ON_BITS, BITS, 0, epochs=300)
    assert run.result.best_value.tolist() == [8, -8]
    assert run.result.best_x.tolist() == [[True] * 8, [False] * 8]
    on_front = {tuple(score) for score in run.state.population.score.tolist() if sum(score) == 8}
    assert len(on_front) >= 7
    assert np.all(run.state.population.traits["age"] == 301)


@pytest.mark.slow
def test_bit_strings_with_two_objectives_in_a_sweep():
    results = je.sweep(
        ON_BITS, BITS, rate=[0.0, 0.03], runs=5, epochs=300, trace=["best", "spread"], stride=100
    )
    assert results.best_x.dims == ("rate", "run", "objective", "coordinate")
    assert np.all(results.best_value.sel(rate=0.03) == [8, -8])
    assert np.all(results.best_value.sel(rate=0) == 0)
    assert np.all(results.trace_spread.sel(rate=0) == 0)
    assert je.summarize(results).mean_best1.tolist() == [0, -8]


def test_solutions_may_be_pytrees():
    class Distance(je.Problem):
        def evaluate(self, x, epoch, key):
            return je.Evaluation(jnp.abs(x["count"] - 5) + jnp.sum(x["weights"] ** 2, axis=(1, 2)))

    def mutate(key, population, state):
        x, steps = population.x, jax.random.randint(key, (population.size,), -1, 2)
        return population.replace(x={"count": x["count"] + steps, "weights": x["weights"] / 2})

    problem = Distance(je.Space({"count": 0, "weights": np.ones((2, 3))}), None)
    result = je.run(je.Evolution(mutation=mutate), problem, 0, epochs=200, target=1e-6).result
    assert result.success
    assert result.best_x["count"] == 5


def test_every_matrix_product_asks_for_the_highest_precision():
    problem = from_function(lambda x: x @ np.eye(3) @ x, x0=[1, 1, 1])
    text = (
        jax.jit(lambda key: je.run(esss(), problem, key, epochs=1))
        .lower(jax.random.key(0))
        .as_text()
    )
    products = [line for line in text.splitlines() if "dot_general" in line]
    assert products
    assert all("HIGHEST, HIGHEST" in line for line in products)

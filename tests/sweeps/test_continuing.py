"""A run goes on only with the problem that it searched."""

import jax
import numpy as np
import pytest
from jax import numpy as jnp

import jaxevo as je

BOX = {"dim": 2, "bounds": (-5, 5)}


def distance_to(centre):
    return lambda x: jnp.sum((x - centre) ** 2)


BOWL = distance_to(np.ones(2))


def test_data_changed_in_place_are_refused():
    centre = np.ones(2)
    function = distance_to(centre)
    first = je.run("de", function, 0, epochs=5, **BOX)
    centre[0] = 3
    with pytest.raises(je.UsageError, match="searched another problem"):
        je.run("de", function, first, epochs=10, **BOX)


@pytest.mark.parametrize(
    "change",
    [
        {"bounds": (-5, 0)},
        {"maximize": True},
        {"constraints": lambda x: x[0]},
        {"problem": lambda x: BOWL(x) + 1},
        {"problem": "ackley"},
    ],
    ids=["bounds", "direction", "constraint", "code", "name"],
)
def test_another_problem_is_refused(change):
    first = je.run("de", BOWL, 0, epochs=5, **BOX)
    with pytest.raises(je.UsageError, match="searched another problem"):
        je.run("de", key=first, epochs=10, **{"problem": BOWL} | BOX | change)


def test_an_equal_function_goes_on_as_one_run():
    first = je.run("de", BOWL, 0, epochs=5, **BOX)
    second = je.run("de", distance_to(np.ones(2)), first, epochs=10, **BOX)
    assert second.result.best_value == je.run("de", BOWL, 0, epochs=10, **BOX).result.best_value


def test_a_success_holds_only_for_its_target():
    first = je.run("de", BOWL, 0, epochs=100, target=0.1, **BOX)
    same = je.run("de", BOWL, first, epochs=100, target=0.1, **BOX).result
    assert same.success_epoch == same.epochs_run == first.result.success_epoch
    finer = je.run("de", BOWL, first, epochs=100, target=1e-6, **BOX).result
    assert finer.success
    assert finer.best_value <= 1e-6


def test_a_run_goes_on_under_jit():
    def go_on(run, centre):
        return je.run("de", distance_to(centre), run, epochs=10, **BOX).result.epochs_run

    assert jax.jit(go_on)(je.run("de", BOWL, 0, epochs=5, **BOX), np.ones(2)) == 10


def go_on(run, centre, **change):
    return je.run("de", distance_to(centre), run, epochs=120, **BOX | change)


def assert_found(result, centre):
    np.testing.assert_allclose(result.best_x, centre, atol=1e-2)
    np.testing.assert_allclose(result.best_value, distance_to(centre)(result.best_x), rtol=1e-4)


def test_new_data_under_jit_and_vmap_give_their_own_minimum():
    first = je.run("de", BOWL, 0, epochs=15, **BOX)
    centres = np.array([[1, 1], [-3, 4], [1.5, 1]], np.float32)
    results = jax.jit(jax.vmap(go_on, (None, 0)))(first, centres).result
    for index, centre in enumerate(centres):
        assert_found(jax.tree.map(lambda a, index=index: a[index], results), centre)


@pytest.mark.slow
def test_the_same_data_under_jit_go_on_as_one_run():
    whole = jax.jit(lambda centre: go_on(0, centre).result.best_x)

    @jax.jit
    def in_parts(centre):
        return go_on(je.run("de", distance_to(centre), 0, epochs=5, **BOX), centre).result.best_x

    np.testing.assert_array_equal(in_parts(np.full(2, 0.1)), whole(np.full(2, 0.1)))


@pytest.mark.slow
def test_a_success_on_the_old_data_must_be_met_anew():
    first = je.run("de", BOWL, 0, epochs=100, target=1e-5, **BOX)
    result = jax.jit(lambda centre: go_on(first, centre, target=-1.0).result)(np.zeros(2))
    assert first.result.success
    assert not result.success


@pytest.mark.parametrize(
    "change",
    [{"maximize": True}, {"constraints": lambda x: x[0]}, {"dim": 1}],
    ids=["direction", "constraint", "dim"],
)
def test_another_form_is_refused_under_jit(change):
    first = je.run("de", BOWL, 0, epochs=5, **BOX)
    with pytest.raises(je.UsageError, match="searched another problem"):
        jax.jit(lambda centre: go_on(first, centre, **change))(np.ones(2))


@pytest.mark.slow
def test_data_that_a_callback_reads_are_not_stale():
    centre = np.ones(2, np.float32)

    def on_host(x):
        return np.sum((np.asarray(x) - centre) ** 2, axis=-1)

    def function(x):
        shape = jax.ShapeDtypeStruct((), np.float32)
        return jax.pure_callback(on_host, shape, x, vmap_method="expand_dims")

    first = je.run("de", function, 0, epochs=15, **BOX)
    centre[:] = [-3, 4]
    assert_found(je.run("de", function, first, epochs=120, **BOX).result, centre)


@pytest.mark.slow
def test_data_that_a_subclass_reads_are_not_stale():
    centre = np.ones(2, np.float32)

    class Bowl(je.Problem):
        def evaluate(self, x, epoch, key):
            return je.Evaluation(jnp.sum((x - centre) ** 2, axis=1))

    problem = Bowl(je.problems.from_function(BOWL, **BOX).space, None)
    first = je.run("de", problem, 0, epochs=15)
    centre[:] = [-3, 4]
    assert_found(je.run("de", problem, first, epochs=120).result, centre)


@pytest.mark.slow
def test_a_traced_target_must_be_met():
    first = je.run("de", BOWL, 0, epochs=100, target=0.1, **BOX)
    targets = np.array([0.1, 1e-6, -1], np.float32)
    results = jax.vmap(lambda target: go_on(first, np.ones(2), target=target).result)(targets)
    assert results.success.tolist() == [True, True, False]
    assert results.success_epoch[0] == first.result.success_epoch
    assert results.best_value[1] <= 1e-6


@pytest.mark.slow
def test_noise_hides_no_change_of_data_and_is_not_taken_for_one():
    def noisy(run, centre, epochs):
        def function(x, key):
            return distance_to(centre)(x) + 1e-3 * jax.random.normal(key)

        return je.run("de", function, run, epochs=epochs, **BOX)

    first = noisy(0, np.ones(2), 20)
    centres = np.array([[1, 1], [-3, 4]], np.float32)
    same, moved = jax.vmap(lambda centre: noisy(first, centre, 20).result.best_value)(centres)
    assert same == first.result.best_value
    assert moved > 1


@pytest.mark.parametrize(
    ("first", "second", "change"),
    [("de", "de", {"pop_size": 8}), ("cma-es", "cma-es", {"pop_size": 20}), ("es", "de", {})],
)
@pytest.mark.slow
def test_another_state_is_refused(first, second, change):
    run = je.run(first, BOWL, 0, epochs=5, **BOX)
    with pytest.raises(je.UsageError, match="another algorithm, or with another population"):
        je.run(second, BOWL, run, epochs=10, **BOX | change)


@pytest.mark.slow
def test_several_objectives_follow_their_data():
    def search(run, level, epochs):
        def function(x):
            return jnp.stack([x @ x, BOWL(x) + level])

        return je.run("nsga2", function, run, epochs=epochs, objectives=2, **BOX)

    result = jax.jit(search, static_argnums=2)(search(0, 0.0, 20), 3.0, 60).result
    np.testing.assert_allclose(result.best_value, [0, 3], atol=1e-2)

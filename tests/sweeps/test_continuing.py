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

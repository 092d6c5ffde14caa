"""Observers and simulations follow the data and the code of a user's equations."""

import pickle

import jax
import numpy as np
import pytest
from jax import numpy as jnp

from jaxevo import fdi
from jaxevo.fdi.observers.gains import GainObserver
from jaxevo.models.plants import Plant

GAIN = np.array([2.0])
U, Y = np.ones(3), np.zeros(3)


@pytest.fixture(autouse=True)
def first_gain():
    GAIN[:] = 2


@jax.jit
def amplified(u):
    return GAIN * u


def step(x, u):
    return amplified(u)


def measure(x):
    return x


def open_loop(system):
    return fdi.fixed_gain(system, np.zeros((1, 1)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_observer_runs_on_new_data_without_compiling(dtype, compilations):
    observer = open_loop(fdi.System.of(step, measure, 1, 1))
    for gain in (2, 0.1):
        GAIN[:] = gain
        compilations.clear()
        assert observer.run(U, Y.astype(dtype)).states[-1, 0] == dtype(gain)
    assert not compilations


def test_a_new_stream_and_new_trials_use_the_new_data():
    system = fdi.System.of(step, measure, 1, 1)
    observer = open_loop(system)
    for gain in (2, 0.1):
        GAIN[:] = gain
        assert observer.follow(observer.begin_one(), U[:, None], Y[:, None])[1][-1] == -gain
        assert fdi.trials(system, U, [0], (0, 1), runs=2).x[0, -1] == gain


def test_a_system_can_be_pickled_and_passed_to_jit():
    system = pickle.loads(pickle.dumps(fdi.System.of(step, measure, 1, 1)))
    assert jax.jit(fdi.System.step)(system, np.zeros(1), np.ones(1)) == 2


class Amplifier(Plant):
    def start(self, command):
        return 0 * command

    def measure(self, state):
        return state

    def advance(self, state, u):
        return GAIN[0] * u


def test_a_users_plant_is_simulated_and_observed_as_it_is_now():
    plant = Amplifier()
    for gain in (2, 0.1):
        GAIN[:] = gain
        assert plant.simulate(U)[1][-1] == gain
        assert open_loop(plant).run(U, Y).states[-1, 0] == gain


class Resetting(GainObserver):
    def update(self, state, u, y, values):
        return jnp.asarray(GAIN), {"estimate": state, "residual": y - state}


def test_a_users_observer_class_runs_with_its_new_data():
    observer = Resetting(**vars(open_loop(fdi.System.linear(0.5, 1, 1))))
    for gain in (2, 0.1):
        GAIN[:] = gain
        assert observer.run(U, Y).states[-1, 0] == gain
        assert observer.follow(observer.begin_one(), U[:, None], Y[:, None])[1][-1] == -gain

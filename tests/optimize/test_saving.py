"""Copies of an `Optimizer` go on with the same points."""

import copy
import pickle

import cloudpickle
import numpy as np
import pytest

import jaxevo as je
from jaxevo.engine import caches


def advance(optimizer, epochs, violations=False):
    for _ in range(epochs):
        x = optimizer.ask()
        optimizer.tell(np.sum((x - 0.3) ** 2, axis=1), x - 0.1 if violations else None)
    return optimizer.ask()


@pytest.mark.parametrize("module", [pickle, cloudpickle])
@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        ("cma-es", {"bounds": [(-5, 5)] * 2}),
        ("de", {"bounds": [(-5, 5)] * 2, "constrained": True, "maximize": True}),
        ("esss-dof", {"x0": {"a": 1.0, "b": np.eye(2)}}),
        ("sga", {"x0": np.zeros(8, bool)}),
    ],
)
@pytest.mark.slow
def test_a_pickle(module, algorithm, settings):
    optimizer, violations = je.Optimizer(algorithm, **settings), "constrained" in settings
    advance(optimizer, 3, violations)
    twin = module.loads(module.dumps(optimizer))
    assert twin.ask().dtype == optimizer.ask().dtype
    np.testing.assert_array_equal(advance(twin, 3, violations), advance(optimizer, 3, violations))
    assert (twin.best_value, twin.evaluations) == (optimizer.best_value, optimizer.evaluations)
    np.testing.assert_equal(twin.restore(twin.best_x), optimizer.restore(optimizer.best_x))


def nudge(key, population, state):
    return population.replace(x=population.x + 1e-9)


def shrinking(epoch):
    return 0.9**epoch


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one))])
@pytest.mark.parametrize(
    "make", [lambda: je.Evolution(mutation=nudge), lambda: je.algorithms.esss(sigma=shrinking)]
)
def test_a_copy_with_a_users_function(make, clone):
    optimizer = je.Optimizer(make(), x0=[1.0, 2.0])
    twin = clone(optimizer)
    np.testing.assert_array_equal(advance(twin, 3), advance(optimizer, 3))


def test_programs_for_new_shapes_count_towards_the_bound(monkeypatch, compilations):
    monkeypatch.setattr(caches, "MOST_PROGRAMS", 2)
    for dim in (1, 2, 3):
        je.Optimizer("annealing", x0=np.zeros(dim))
    compilations.clear()
    je.Optimizer("annealing", x0=np.zeros(1))
    assert compilations

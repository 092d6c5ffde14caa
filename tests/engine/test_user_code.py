"""An edit to a user's operator, class or schedule is what runs next."""

import jax
import numpy as np
import pytest
from jax import numpy as jnp

import jaxevo as je
from jaxevo.engine.population import Evaluation
from jaxevo.problems import from_function
from jaxevo.problems.spaces import user_space

GOAL = np.array([1.0, 2.0])
BOWL = from_function(lambda x: jnp.sum(x**2), x0=[9.0, 9.0])


@pytest.fixture(autouse=True)
def first_goal():
    GOAL[:] = [1, 2]


def destination(x):
    return 0 * x + GOAL


def jump(key, population, state):
    return population.replace(x=destination(population.x))


def best_x(algorithm, problem=BOWL):
    return je.run(algorithm, problem, 0, epochs=1).result.best_x.tolist()


def test_an_operators_edited_helper_runs(monkeypatch):
    algorithm = je.Evolution(mutation=jump)
    assert best_x(algorithm) == [1, 2]
    monkeypatch.setitem(globals(), "destination", lambda x: 0 * x - GOAL)
    assert best_x(algorithm) == [-1, -2]


def test_a_sweep_of_an_operator_with_new_data_compiles_nothing(compilations):
    def jumping_to(goal):
        return je.Evolution(mutation=lambda key, p, state: p.replace(x=0 * p.x + goal))

    for goal in ([1.0, 2.0], [-3.0, 4.0]):
        compilations.clear()
        results = je.sweep(jumping_to(np.array(goal)), BOWL, runs=2, epochs=1)
        assert results.best_x.values.tolist() == [goal, goal]
    assert not compilations


def test_an_optimizer_asks_with_the_operators_new_data():
    for goal in ([1, 2], [-3, 4]):
        GOAL[:] = goal
        optimizer = je.Optimizer(je.Evolution(mutation=jump), x0=[0.0, 0.0])
        optimizer.tell(np.zeros(20))
        assert optimizer.ask()[0].tolist() == goal


class Distance(je.Problem):
    def evaluate(self, x, epoch, key):
        return Evaluation(jnp.sum((x - GOAL) ** 2, axis=1))


def test_a_problem_class_evaluates_with_its_new_data():
    problem = Distance(user_space(2, [1.0, 2.0], None, False), None)
    for goal, value in (([1, 2], 0), ([-3, 4], 20)):
        GOAL[:] = goal
        assert je.run(je.Evolution(), problem, 0, epochs=0).result.best_value == value


def test_an_algorithm_class_runs_its_edited_method(monkeypatch):
    class Jumping(je.Evolution):
        def propose(self, state, key):
            offspring, state = super().propose(state, key)
            return offspring.replace(x=self.moved(offspring.x)), state

        def moved(self, x):
            return x / 3

    assert best_x(Jumping()) == pytest.approx([1, 1])
    monkeypatch.setattr(Jumping, "moved", lambda self, x: x / 1.5)
    assert best_x(Jumping()) == pytest.approx([4, 4])


def test_a_schedule_and_a_constraint_follow_their_data():
    algorithm = je.Evolution(sigma=jax.jit(lambda t: jnp.sum(GOAL) + 0 * t))
    problem = from_function(lambda x: x[0], x0=[0.0], constraints=jax.jit(lambda x: GOAL - x))
    for goal in ([1, 2], [3, 4]):
        GOAL[:] = goal
        run = je.run(algorithm, problem, 0, epochs=0)
        assert run.state.base_sigma == run.result.violation == sum(goal)

"""A new primitive of JAX's would silently make these loops several times slower."""

import jax
import numpy as np
import pytest

from jaxevo import models
from jaxevo.engine import one_kernel
from jaxevo.engine.rewriting import all_steps
from jaxevo.models.networks.rollouts import sensitivities
from jaxevo.trees.functions import FUNCTIONS


def unsafe_steps(function, *arguments):
    steps = all_steps(jax.make_jaxpr(function)(*arguments).jaxpr)
    return {step.primitive.name for step in steps if not one_kernel._is_safe(step)}


@pytest.mark.parametrize(
    "network",
    [models.DMLP(), models.MLP(feedback=True), models.Cascade(), models.DGNN(), models.Recurrent()],
    ids=lambda network: type(network).__name__,
)
def test_the_derivatives_of_a_network(network):
    def derivatives(weights, u):
        return sensitivities(network.cell(weights), np.zeros(network.state_size, np.float32), u)

    with jax.default_device(jax.devices("cpu")[0]):
        lowered = jax.jit(derivatives).lower(np.zeros(network.size), np.zeros((9, 1)))
    assert "xla_cpu_small_call" in lowered.as_text() or "jaxevo_candidate" in lowered.as_text()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_slope_of_a_trees_function(name):
    function = FUNCTIONS[name]
    operands = [1.0] * function.__code__.co_argcount
    assert not unsafe_steps(jax.value_and_grad(function), *operands)

"""A tree's function computes what its formula says, whatever happens to its data."""

import jax
import numpy as np
import pytest
from jax import numpy as jnp

import jaxevo as je
from jaxevo.trees.functions import Function


def test_a_function_made_again_has_the_new_data_and_the_first_keeps_its_own():
    slope = np.array([2.0])
    helper = jax.jit(lambda a: slope[0] * a)

    def scaled(a):
        return helper(a)

    first = Function.of(scaled)
    slope[:] = 5
    second = Function.of(scaled)
    assert first != second
    assert [function.compute(jnp.ones(())) for function in (first, second)] == [2, 5]


def test_an_index_out_of_range_is_refused():
    with pytest.raises(je.UsageError, match="cannot be written as a formula"):
        Function.of(lambda a: jnp.take(jnp.stack([a, a]), jnp.array([0, 5])).sum())

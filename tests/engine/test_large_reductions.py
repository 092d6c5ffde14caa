"""Translating trees sums large arrays of integers, in a loop that should stay one kernel."""

import jax
import numpy as np
import pytest
from jax import numpy as jnp

from jaxevo.engine.loops import scan


@pytest.mark.parametrize("dtype", [np.int32, np.bool_, np.float32])
@pytest.mark.parametrize("axis", [0, 2, None])
def test_large_reductions_in_a_loop_under_a_plain_jit(dtype, axis):
    def reductions(array, xp):
        return [getattr(xp, name)(array, axis) for name in ("sum", "max", "min", "any", "all")]

    rows = np.random.default_rng(0).integers(0, 3, (2, 32, 32, 128)).astype(dtype)
    loop = jax.jit(lambda rows: scan(lambda _, row: (None, reductions(row, jnp)), None, rows)[1])
    for found, expected in zip(loop(rows), reductions(rows[1], np), strict=True):
        np.testing.assert_array_equal(found[1], expected)
    if jax.default_backend() == "cpu":
        assert ("xla_cpu_small_call" in loop.lower(rows).as_text()) == (dtype != np.float32)

"""The check of matrix products can fail."""

import jax
import numpy as np
from jax import numpy as jnp

from tests.precision import imprecise, matrix_products


def test_one_default_product_is_found_in_a_loop_beside_a_precise_one():
    def both(a):
        a = jnp.matmul(a, a, precision="highest")
        return jax.lax.fori_loop(0, 2, lambda _, b: b @ b, a)

    products = matrix_products(jax.jit(both).trace(np.eye(3)))
    assert (len(products), len(imprecise(products))) == (2, 1)

"""Finding the matrix products that a GPU would round to ten bits."""

from jax import lax
from jax.extend.core import jaxprs_in_params

HIGHEST = (lax.Precision.HIGHEST, lax.Precision.HIGHEST)


def matrix_products(traced):
    """Those of what `jax.jit(f).trace` gave, in nested calls too.

    The text of a jaxpr would not do: it leaves the precision out just where it is the default.
    """
    products, waiting = [], [traced.jaxpr.jaxpr]
    for jaxpr in waiting:
        for equation in jaxpr.eqns:
            waiting.extend(jaxprs_in_params(equation.params))
            if equation.primitive.name in ("dot_general", "conv_general_dilated"):
                products.append(equation)
    return products


def imprecise(products):
    return [product for product in products if product.params["precision"] != HIGHEST]

"""Fitting trees to data, as a problem."""

from typing import Any

import jax
import numpy as np
from jax import Array
from jax import numpy as jnp
from jax.custom_batching import sequential_vmap

from jaxevo.engine.backend import on_cpu
from jaxevo.engine.contracts import Problem
from jaxevo.engine.population import Evaluation
from jaxevo.engine.space import Number
from jaxevo.tags import stored_as
from jaxevo.trees.fitting import Marquardt
from jaxevo.trees.grammar import EMPTY, Grammar
from jaxevo.trees.program import (
    gain_places,
    parameter_count,
    parameter_counts,
    parameters_of,
    translate,
    with_parameters,
)
from jaxevo.trees.rollouts import Recurrence, Stretches, error_products, for_each, free_runs
from jaxevo.trees.space import TreeSpace

# A mean squared error beyond this, in units of the data, marks an unstable model.
_UNSTABLE = 1e8


def least_error(dtype: Any) -> float:
    """The mean squared error below which fits differ only by rounding."""
    return float(np.finfo(dtype).eps) ** 1.4


@stored_as("TreeProblem", "space system fitted judged fitting penalty parsimony")
class TreeProblem(Problem):
    """Fits each individual's gains, which it keeps, and scores it by Akaike's criterion.

    The value is ln det(E'E / n) / 2 + (`penalty` * parameters + `parsimony` * nodes) / n, for the
    errors E of n samples. With `penalty` 1 and no parsimony that is Obuchowicz (2003), eq. 6.9,
    less a constant.

    Attributes:
        fitted: What the gains are fitted to.
        judged: Long free runs that give the errors instead, unless they have no steps.
        fitting: `Marquardt` or `Search`.
    """

    space: TreeSpace
    system: Recurrence
    fitted: Stretches
    judged: Stretches | None = None
    fitting: Any = Marquardt()
    penalty: Number = 1.0
    parsimony: Number = 0.1

    @property
    def grammar(self) -> Grammar:
        return self.space.grammar

    def evaluate(self, x: Array, epoch: Array, key: Array) -> Evaluation:
        # Side by side, runs could not branch on their trees.
        evaluate = sequential_vmap(TreeProblem._evaluate) if on_cpu() else TreeProblem._evaluate
        return evaluate(self, x, key)

    def sizes(self, x: Array) -> tuple[Array, Array]:
        """Each individual's numbers of parameters and of nodes."""
        grammar, codes = self.grammar, self.grammar.unpack(x).codes
        return parameter_counts(grammar, codes), jnp.sum(codes != EMPTY, (1, 2), np.int32)

    def log_errors(self, x: Array, values: Array) -> Array:
        """ln det(E'E / n), from the values."""
        return 2 * (values - self._charge(*self.sizes(x)))

    @property
    def samples(self) -> Array:
        """The n of the criterion."""
        if self.judged is None:
            return self.fitted.weighed
        return jnp.where(self.judged.steps > 0, self.judged.weighed, self.fitted.weighed)

    def _charge(self, parameters: Array, nodes: Array) -> Array:
        return (self.penalty * parameters + self.parsimony * nodes) / self.samples

    def _evaluate(self, x: Array, key: Array) -> Evaluation:
        grammar, system, forests = self.grammar, self.system, self.grammar.unpack(x)
        places = jax.vmap(lambda codes: gain_places(grammar, codes))(forests.codes)
        programs = jax.vmap(lambda *own: translate(grammar, *own))(forests.codes, places)
        starts = jax.vmap(lambda *own: parameters_of(grammar, *own))(forests, places)
        counts = jax.vmap(lambda own: parameter_count(grammar, own))(places)
        unknowns = jnp.minimum(counts, grammar.parameters)
        found = self.fitting(key, grammar, system, self.fitted, programs, starts, unknowns)
        forests = jax.vmap(lambda *own: with_parameters(grammar, *own))(forests, places, found)

        def where_fitted() -> Array:
            def one(own: Any) -> Array:
                return error_products(grammar, system, self.fitted, *own).sum(axis=-1)

            return for_each(one, (programs, found))

        if (judged := self.judged) is None:
            sums = where_fitted()
        else:
            sums = jax.lax.cond(
                judged.steps > 0, lambda: free_runs(grammar, system, judged, forests), where_fitted
            )
        nodes = jnp.sum(forests.codes != EMPTY, axis=(1, 2))
        values = _log_determinants(sums / self.samples) / 2 + self._charge(counts, nodes)
        return Evaluation(jnp.where(counts > unknowns, np.nan, values), x=grammar.pack(forests))


def _log_determinants(matrices: Array) -> Array:
    """By elimination, with a floor under each pivot. NaN for an unstable model."""
    diagonals = jnp.diagonal(matrices, 0, 1, 2)
    # Outputs that err alike must not hide their errors in a singular matrix.
    floors = (
        least_error(matrices.dtype) + 1e-4 * diagonals * (np.arange(matrices.shape[1]) > 0)[None]
    )
    total = jnp.where(jnp.all(diagonals < _UNSTABLE, axis=1), 0, np.nan).astype(matrices.dtype)
    for k in range(matrices.shape[1]):
        pivot = jnp.maximum(matrices[:, k, k], 0) + floors[:, k]
        total += jnp.log(pivot)
        matrices -= matrices[:, :, k, None] * matrices[:, None, k] / pivot[:, None, None]
    return total

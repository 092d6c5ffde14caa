"""How a population of observers does on trials, as a problem."""

from typing import Any

import jax
import numpy as np
from jax import Array
from jax import numpy as jnp

from jaxevo.engine.contracts import Problem
from jaxevo.engine.lanes import map_last
from jaxevo.engine.population import Evaluation
from jaxevo.engine.space import Number, static
from jaxevo.errors import UsageError, look_up
from jaxevo.fdi.observers.gains import GainObserver
from jaxevo.fdi.observers.observer import Observer, known
from jaxevo.fdi.observers.trials import DECADES, Trials
from jaxevo.trees import Grammar, Recurrence, Stretches, TreeSpace, free_runs

CRITERIA = {
    "rms": "the root mean square of the state's error",
    "log": "the mean of its logarithm",
    "residual": "eq. 6.36",
}
# A lost run counts as so many times the largest first error.
LOST, _NODE_PRICE = 3.0, 0.003


class _Scored(Recurrence):
    """An observer whose outputs, squared and summed, give the criterion.

    Attributes:
        ceiling: The most that a lost run's error counts.
    """

    observer: Observer
    ceiling: Number
    criterion: str = static()

    def variables(self, state: Any, sample: Any) -> Array:
        return map_last(
            lambda own, u, y: self.observer.variables(self._opened(own), u, y),
            [state, sample["u"], sample["y"]],
        )

    def advance(self, state: Any, sample: Any, values: Array, extras: Array) -> tuple[Any, Array]:
        return map_last(self._advance, [state, sample["u"], sample["y"], sample["x"], values])

    def _opened(self, flat: list[Array]) -> Any:
        shapes = jax.eval_shape(self.observer.begin, self.observer.start)
        listed = jax.tree.unflatten(jax.tree.structure(shapes), flat)
        return jax.tree.map(lambda own, like: own.reshape(like.shape), listed, shapes)

    def _advance(self, flat: list[Array], u: Array, y: Array, x: Array, values: Array) -> Any:
        state, details = self.observer.update(self._opened(flat), u, y, values)
        square = jnp.sum((details["estimate"] - x) ** 2)
        if self.criterion == "residual":
            prior = details["prior"]
            terms = [
                jnp.sum(known(details["residual"], y) ** 2),
                jnp.sum(prior * np.eye(len(prior))),
            ]
        elif self.criterion == "log":
            terms = [jnp.clip(jnp.log10(jnp.fmin(square, 100.0**DECADES)) / 2 + DECADES, 0)]
        else:
            terms = [jnp.fmin(square, self.ceiling**2)]
        return _flat(state), jnp.sqrt(jnp.stack(terms))


class DesignProblem(Problem):
    """The decimal logarithm of the criterion over all trials, and a small price for each node."""

    space: TreeSpace
    scored: _Scored
    data: Stretches

    @classmethod
    def of(
        cls, observer: Observer, runs: Trials, grammar: Grammar, criterion: str
    ) -> "DesignProblem":
        look_up("criterion", criterion, CRITERIA)
        if criterion == "residual" and isinstance(observer, GainObserver):
            raise UsageError("Eq. 6.36 needs a covariance, which an observer with a gain lacks.")
        start = jax.vmap(lambda x: _flat(observer.begin(x)), out_axes=-1)(runs.guess)
        x, y = np.moveaxis(runs.x, 0, -1), np.moveaxis(runs.y, 0, -1)
        zeros = np.zeros((len(x), 1 + (criterion == "residual"), x.shape[-1]))
        u = np.repeat(runs.u[:, :, None], x.shape[-1], axis=2)
        data = Stretches(
            start, {"u": u, "x": x, "y": y, "targets": zeros, "weights": zeros + 1}, len(x)
        )
        ceiling = LOST * max(
            np.linalg.norm(runs.guess - runs.x[:, 0], axis=1).max(), np.abs(x).max()
        )
        return cls(TreeSpace.of(grammar), None, _Scored(observer, ceiling, criterion), data)

    def on_part(self, part: int, parts: int) -> "DesignProblem":
        """With one of so many equal shares of the trials."""
        count = self.data.samples["x"].shape[-1]
        places = (part + parts * np.arange(-(-count // parts))) % count
        start, samples = jax.tree.map(lambda a: a[..., places], self.data[:2])
        return self.replace(data=Stretches(start, samples, self.data.steps))

    def evaluate(self, x: Array, epoch: Array, key: Array) -> Evaluation:
        grammar, forests = self.space.grammar, self.space.grammar.unpack(x)
        means = free_runs(grammar, self.scored, self.data, forests) / self.data.weighed
        if self.scored.criterion == "residual":
            values = jnp.log10(means[:, 0, 0] / means[:, 1, 1])
        elif self.scored.criterion == "log":
            values = means[:, 0, 0] - DECADES
        else:
            values = jnp.log10(means[:, 0, 0]) / 2
        return Evaluation(values + _NODE_PRICE * jnp.sum(forests.codes != 0, axis=(1, 2)))


def _flat(state: Any) -> list[Array]:
    return [jnp.ravel(leaf) for leaf in jax.tree.leaves(state)]

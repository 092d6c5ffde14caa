"""Cascade reduction: prune, shrink, and prune again (Obuchowicz 2003, section 5.6.1.2)."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from jaxevo import search
from jaxevo.checks import real_number, whole_number
from jaxevo.errors import UsageError, look_up
from jaxevo.models.architecture.bench import bench_for
from jaxevo.models.model import Model
from jaxevo.models.networks import DMLP, MLP, Network
from jaxevo.models.training.marquardt import compiled_curvature
from jaxevo.models.training.workshop import Candidate, Workshop

_RETRAINING, _FIRST_TRAINING, _EXACT = 12, 60, 1e-12
_FIRST_SHARE, _TRIED_AT_ONCE = 0.15, 2


class _Reducer:
    """Removes weights while the held-out error stays within `ceiling`."""

    def __init__(self, shop: Workshop, tolerance: float, budget: int, seed: int) -> None:
        self.shop, self.tolerance, self.budget, self.seed = shop, tolerance, budget, seed
        self.least = math.inf

    def allows(self, candidate: Candidate) -> bool:
        self.least = min(self.least, candidate.error)
        return (
            candidate.error
            <= (1 + self.tolerance) * self.least + _EXACT * self.shop.windows.y.var()
        )

    def retrained(
        self, network: Network, rows: list[np.ndarray], iterations: int = _RETRAINING
    ) -> list[Candidate]:
        """Each row of weights, with its zeros held."""
        mean = network.prior()[0]
        starts = [
            Candidate.of("", network, network, w, 1.0 * (w != 0), mean * (w != 0), 0.0)
            for w in rows
        ]
        return self.shop.train(starts, iterations)

    def curvature(self, candidate: Candidate) -> np.ndarray:
        return np.asarray(compiled_curvature(candidate.host, self.shop.windows, candidate.fit))

    def surgeon(self, best: Candidate) -> Candidate:
        """Optimal Brain Surgeon (Hassibi and Stork 1993), several weights between retrainings."""
        count = math.ceil(_FIRST_SHARE * best.size)
        while count and best.size > 1:
            curvature, count = self.curvature(best), min(count, best.size - 1)
            rows = [
                operated(best.weights, curvature, count, spared) for spared in range(_TRIED_AT_ONCE)
            ]
            trial = min(self.retrained(best.network, rows), key=lambda candidate: candidate.error)
            best, count = (trial, count) if self.allows(trial) else (best, count // 2)
        return best

    def annealing(self, first: Candidate) -> Candidate:
        """A bit for each weight. The energy is their number, or more if the error is large."""
        network, whole, found = first.network, first.weights, [first]

        def evaluate(nodes: list[frozenset[int]], parents: list[Any]) -> list[tuple[float, Any]]:
            rows = [
                whole if p is None else np.where(p.payload == 0, 0.01 * whole, p.payload)
                for p in parents
            ]
            rows = [
                row * ~np.isin(np.arange(len(row)), list(gone))
                for row, gone in zip(rows, nodes, strict=True)
            ]
            trained = self.retrained(network, rows, _RETRAINING // 2)
            verdicts = list(map(self.allows, trained))
            found.extend(c for c, is_allowed in zip(trained, verdicts, strict=True) if is_allowed)
            return [
                (c.size + (not ok) * len(whole), c.weights)
                for c, ok in zip(trained, verdicts, strict=True)
            ]

        flips = np.flatnonzero(whole).tolist()
        ledger = search.Ledger(evaluate, self.budget, progress=False)
        search.anneal(
            frozenset(),
            lambda gone: [gone ^ {i} for i in flips],
            ledger,
            temperature=0.5,
            batch=2,
            seed=self.seed,
        )
        return min(found, key=lambda candidate: (candidate.size, candidate.error))


def operated(weights: np.ndarray, curvature: np.ndarray, count: int, spared: int = 0) -> np.ndarray:
    """`weights` without the `count` whose loss, with the others adjusted, adds the least error.

    The `spared` cheapest of all are passed over, to try another way.
    """
    alive = np.flatnonzero(weights)
    own, inner = weights[alive], curvature[np.ix_(alive, alive)]
    inverse = np.linalg.inv(inner + (1e-7 * np.diag(inner).mean() + 1e-300) * np.eye(len(alive)))
    is_candidate = np.ones(len(alive), bool)
    is_candidate[np.argsort(own**2 / np.diag(inverse))[:spared]] = False
    gone = []
    for _ in range(min(count, int(is_candidate.sum()))):
        saliency = np.where(is_candidate, own**2 / np.maximum(np.diag(inverse), 1e-300), np.inf)
        gone.append(q := int(np.argmin(saliency)))
        own = own - own[q] / inverse[q, q] * inverse[q]
        inverse, is_candidate[q] = inverse - np.outer(inverse[q], inverse[q]) / inverse[q, q], False
    own[gone] = 0
    result = np.zeros_like(weights)
    result[alive] = own
    return result


def _shrunk(network: Network, weights: np.ndarray) -> tuple[Network, np.ndarray]:
    """A layered network without the hidden neurons that nothing listens to."""
    if not isinstance(network, MLP):
        return network, weights
    params, names, kept = network.unflatten(weights), network.layer_names, []
    for name, after in itertools.pairwise(names):
        is_heard = params[f"{after}_weights"].any(axis=1)
        kept.append(np.flatnonzero(is_heard) if is_heard.any() else np.zeros(1, int))
        params |= {
            key: values[..., kept[-1]]
            for key, values in params.items()
            if key.startswith(f"{name}_")
        }
        params[f"{after}_weights"] = params[f"{after}_weights"][kept[-1]]
    changes: dict[str, Any] = {"hidden": tuple(map(len, kept))}
    if isinstance(network, DMLP):
        changes["order"] = max(map(max, network.orders))
    small = network.clone(**changes)
    padded = {name: np.zeros(block.free.shape) for name, block in small.blocks().items()}
    for name, values in params.items():
        padded[name][: len(values)] = values
    return small, small.per_weight(padded)


_REDUCERS: dict[str, Callable[[_Reducer, Candidate], Candidate]] = {
    "surgeon": _Reducer.surgeon,
    "annealing": _Reducer.annealing,
}


def reduce_network(
    model: Model,
    u: Any,
    y: Any,
    reducer: str = "surgeon",
    *,
    validation: tuple[Any, Any] | None = None,
    tolerance: float = 0.25,
    budget: int = 200,
    seed: int = 0,
) -> list[Model]:
    """Reduces a network again and again, until nothing more can go.

    Args:
        model: What `train` gave. Its zero weights stay zero.
        u: The training inputs.
        y: The training outputs.
        reducer: "surgeon" removes the weights to which the error is least sensitive. "annealing"
            flips random ones.
        validation: Other data (u, y) that judge a network. By default the last quarter.
        tolerance: The share by which the held-out mean squared error may exceed the least seen.
        budget: For annealing, the networks tried in each reduction.
        seed: For annealing.

    Returns:
        The network after each reduction, from the whole one to the smallest.
    """
    reduce = look_up("reducer", reducer, _REDUCERS)
    if model.validation is not None:
        raise UsageError("This takes a model from train. For one from identify, see its front.")
    numbers = (
        real_number("tolerance", tolerance, 0),
        whole_number("budget", budget),
        whole_number("seed", seed, 0),
    )
    with bench_for(model.network, u, y, validation) as (bench, network):
        tool = _Reducer(bench.shop, *numbers)
        stages = tool.retrained(network, [model.weights], _FIRST_TRAINING)
        tool.allows(stages[0])
        while len(stages) < 2 or stages[-1].size < stages[-2].size:
            reduced = reduce(tool, stages[-1])
            # Weights that no longer reach an output go too.
            weights = reduced.weights * (np.diag(tool.curvature(reduced)) > 0)
            network, weights = _shrunk(reduced.network, weights)
            (trained,) = tool.retrained(network, [weights])
            if not tool.allows(trained):
                trained = replace(trained, fit=trained.fit.replace(weights=weights))
            stages.append(trained)
    return [bench.model(stage.network, stage.weights) for stage in stages[:-1]]

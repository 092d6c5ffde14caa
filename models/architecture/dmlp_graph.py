"""The graph of DMLP architectures, and the training of a frontier of it."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jaxevo.models.networks import DMLP
from jaxevo.models.networks.perceptrons import OUTPUT, Orders
from jaxevo.models.training.workshop import Candidate
from jaxevo.search import Visit

# A new weight starts this near zero, so that a child behaves as its parent did.
_NEWCOMER, _THROUGH_NEW_LAYER = 0.03, 0.3


@dataclass(frozen=True)
class Graph:
    """A node holds the filter orders of each layer, the output layer last.

    Hidden layers are sorted from high to low, so that permutations of a layer are one node.

    Attributes:
        hosts: The padded networks that candidates train in. A node is in the graph if one of them
            contains it, and trains in the first that does.
    """

    hosts: tuple[DMLP, ...]

    @classmethod
    def up_to(cls, template: DMLP, layers: int, units: int, order: int) -> "Graph":
        widths = sorted({min(4 * 2**doublings, units) for doublings in range(units.bit_length())})
        shapes = [(), *((width,) * depth for depth in range(1, layers + 1) for width in widths)]
        return cls(tuple(template.clone(hidden=hidden, order=order) for hidden in shapes))

    @property
    def start(self) -> Orders:
        """The smallest node."""
        host = min(self.hosts, key=lambda host: len(host.hidden))
        return (*[(0,)] * len(host.hidden), (0,) * host.outputs)

    def host(self, node: Orders) -> DMLP | None:
        for host in self.hosts:
            pairs = zip(node, host.orders, strict=False)
            if len(node) == len(host.orders) and all(
                len(a) <= len(b) and max(a) <= b[0] for a, b in pairs
            ):
                return host
        return None

    def network(self, node: Orders) -> DMLP:
        return self.hosts[0].clone(hidden=tuple(map(len, node[:-1])), order=node)

    def successors(self, node: Orders) -> list[Orders]:
        """With one more layer, neuron or order (Obuchowicz 2003, eq. 5.42-5.44)."""
        wider = (_with(node, i, (*layer, 0)) for i, layer in enumerate(node[:-1]))
        return self._within([(*node[:-1], (0,), node[-1]), *wider, *_reordered(node, 1)])

    def neighbours(self, node: Orders) -> list[Orders]:
        """The successors, and the nodes of which this is one."""
        ends = [(i, layer) for i, layer in enumerate(node[:-1]) if len(layer) > 1 and not layer[-1]]
        smaller = [_with(node, i, layer[:-1]) for i, layer in ends]
        smaller += [(*node[:-2], node[-1])] * (node[-2:-1] == ((0,),))
        return self.successors(node) + self._within([*smaller, *_reordered(node, -1)])

    def _within(self, nodes: Sequence[Orders]) -> list[Orders]:
        return [node for node in dict.fromkeys(nodes) if self.host(node)]


def _with(node: Orders, place: int, layer: tuple[int, ...]) -> Orders:
    return (
        *node[:place],
        layer if place == len(node) - 1 else tuple(sorted(layer)[::-1]),
        *node[place + 1 :],
    )


def _reordered(node: Orders, change: int) -> Iterator[Orders]:
    for place, layer in enumerate(node):
        for unit, order in enumerate(layer):
            if order + change >= 0:
                yield _with(node, place, (*layer[:unit], order + change, *layer[unit + 1 :]))


def inherited(
    child: DMLP, parent: DMLP, weights: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Weights for `child` that come from those of its neighbour `parent`."""
    old, names = parent.unflatten(weights.copy()), parent.layer_names
    for name, after, orders in zip(names, names[1:], parent.orders, strict=False):
        # Any of the neurons of equal order may be the one that changes.
        shuffled = np.lexsort([random.random(len(orders)), np.negative(orders)])
        old |= {
            key: values[..., shuffled] for key, values in old.items() if key.startswith(f"{name}_")
        }
        old[f"{after}_weights"] = old[f"{after}_weights"][shuffled]
    new = child.unflatten(child.random_weights(1, random)[0])
    for key, values in new.items():
        if key.endswith(("poles", "weights")):
            values *= np.where(np.arange(len(values)) < len(old.get(key, ())), 1, _NEWCOMER)[
                :, None
            ]
        if key.endswith("taps"):
            values[0], values[1:] = 1, _NEWCOMER * values[1:]
        if key in old:
            common = tuple(map(slice, np.minimum(values.shape, old[key].shape)))
            values[common] = old[key][common]
    if len(child.hidden) > len(parent.hidden):
        # The one neuron of a new layer passes on the first output's sum, almost linearly.
        name = child.layer_names[-2]
        new[f"{name}_weights"] = _THROUGH_NEW_LAYER * old[f"{OUTPUT}_weights"][:, :1]
        new[f"{OUTPUT}_weights"][0, 0] = 1 / _THROUGH_NEW_LAYER
        new |= {f"{name}_bias": 0.0, f"{name}_slope": 1.0}
    return child.per_weight(new)


@dataclass
class Frontier:
    """The evaluator of a `Ledger`: it trains all nodes times all restarts in one batch.

    A node's score is the held-out error of the restart that fits best, over `unit`, and its payload
    that restart's weights. Half the restarts inherit from the node's parent.

    Attributes:
        start: Makes a candidate of a network and its host, from given weights or else random ones.
        trained: Every node's best candidate.
    """

    graph: Graph
    start: Callable[[DMLP, Any, np.ndarray | None, np.random.Generator], Candidate]
    train: Callable[[list[Candidate]], list[Candidate]]
    restarts: int
    seed: int
    unit: float = 1.0
    trained: list[Candidate] = field(default_factory=list)

    def __call__(self, nodes: list[Orders], parents: list[Visit | None]) -> list[tuple[float, Any]]:
        starts = []
        for node, parent in zip(nodes, parents, strict=True):
            # Drawn from the node alone, so that a resumed search goes the same way.
            random = np.random.default_rng([self.seed, zlib.crc32(repr(node).encode())])
            network, host = self.graph.network(node), self.graph.host(node)
            for restart in range(self.restarts):
                weights = None
                if parent is not None and restart % 2 == 0:
                    source = self.graph.network(parent.node)
                    weights = inherited(network, source, np.array(parent.payload), random)
                starts.append(self.start(network, host, weights, random))
        done = self.train(starts)
        groups = (done[i : i + self.restarts] for i in range(0, len(done), self.restarts))
        best = [min(group, key=lambda candidate: candidate.fit.error) for group in groups]
        self.trained += best
        return [(candidate.error / self.unit, candidate.weights.tolist()) for candidate in best]

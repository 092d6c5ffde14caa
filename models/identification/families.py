"""How each family of models finds its candidates in the first round."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxevo.engine.space import Box
from jaxevo.models.architecture.cascade_growth import grow
from jaxevo.models.architecture.dgnn_genome import Genome, generations, two_islands
from jaxevo.models.architecture.dmlp_graph import Frontier, Graph
from jaxevo.models.architecture.dmlp_search import explore
from jaxevo.models.identification.evolved import narx, state_space
from jaxevo.models.identification.scouting import Recipe, Scout
from jaxevo.models.identification.state_space_starts import realisation_of, start_from
from jaxevo.models.networks import DGNN, DMLP, Cascade, Recurrent
from jaxevo.models.networks.dgnn import EITHER
from jaxevo.models.training.workshop import Candidate, best_first
from jaxevo.search import Ledger, Visit

_LONG_RECORD, _ROOMY_ORDER, _FEWEST_TRAININGS, _FAIR = 4000, 8, 6, 10
# Hidden layers, the order, and whether the outputs are fed back.
_DMLP_HOSTS = [
    ((5,), 2, True),
    ((5,), 2, False),
    ((6, 4), 2, False),
    ((8, 6), 2, True),
    ((6,), 4, False),
]
_ON_THE_GRAPH, _GRAPH_ITERATIONS, _LAMARCKIAN_ITERATIONS = 0.4, 15, 12


def recurrent(scout: Scout, work: float) -> list[Candidate]:
    """Neurons around the linear models of the baseline's order and of the next few."""
    stage, orders = scout.stage, sorted(scout.stage.linear)
    own = orders.index(stage.baseline.network.states)  # type: ignore[attr-defined]
    near, far = orders[max(own - 1, 0) : own + 2], orders[own + 2 : own + 4]
    if stage.shop.windows.fitted.any(axis=2).sum() > _LONG_RECORD:
        # A strong nonlinearity hides modes from the linear fit. Spare states can become them.
        far = [order for order in orders[own + 2 :] if order <= _ROOMY_ORDER][-2:]
    # Spurious slow modes can raise the baseline's order, so the lowest fair ones are tried too.
    ceiling = _FAIR * stage.baseline.error
    low = [order for order in orders if order < near[0] and stage.linear[order].error < ceiling][:2]
    groups: list[tuple[list[int], tuple[int, ...]]] = [(low[:1] + near, (2, 4, 6))]
    if scout.effort.breadth:
        groups = [(low, (2, 4, 6)), (near, (2, 4, 6)), (near[1:] + far[:1], (10,)), (far, (4, 6))]
    groups += [(near[1:] + far[-1:], (18,))] * (scout.effort.breadth > 1)
    recipes = []
    for orders, sizes in groups:
        for order in orders:
            host = Recurrent(states=orders[-1], neurons=sizes[-1], **stage.shared)
            system = realisation_of(stage.linear[order], stage.shop.windows)
            for network in (host.clone(states=order, neurons=size) for size in sizes):
                make = functools.partial(start_from, *system, network, host, scout.random)
                recipes.append(Recipe(host, make))
    return scout.waves(recipes, work)


def dmlp(scout: Scout, work: float) -> list[Candidate]:
    """A few sizes of each host; then A* grows and prunes, from those and from the smallest."""
    hosts = [
        DMLP(
            hidden=hidden,
            order=order,
            feedback=feedback and scout.may_feed_back,
            **scout.stage.shared,
        )
        for hidden, order, feedback in _DMLP_HOSTS[: (1, 3, 5)[scout.effort.breadth]]
    ]
    hosts = list(dict.fromkeys(hosts))
    recipes = [
        Recipe(host, functools.partial(scout.fresh, "dmlp", network, host))
        for host in hosts
        for network in (
            host,
            host.clone(hidden=[-(-n // 2) for n in host.hidden]),
            host.clone(order=host.order - 1),
        )
    ]
    found = best_first(scout.waves(recipes, (1 - _ON_THE_GRAPH) * work, explore=True))
    leader = found[0]

    def start(network: DMLP, host: DMLP, weights: Any, random: np.random.Generator) -> Candidate:
        candidate = Candidate.around_zero("dmlp", network, host, weights, random, scout.slowest)
        return candidate.tuned(whitening=leader.fit.whitening)

    graph = Graph(tuple(host for host in hosts if host.feedback == leader.network.feedback))
    train = functools.partial(scout.train, iterations=_GRAPH_ITERATIONS)
    frontier = Frontier(graph, start, train, 2, int(scout.random.integers(2**31)))
    seeds = {
        c.network.orders: Visit(c.network.orders, c.error, None, c.weights)  # type: ignore[attr-defined]
        for c in found[::-1]
        if c.host in graph.hosts
    }
    nodes = _ON_THE_GRAPH * work / (2 * scout.work(leader.host, _GRAPH_ITERATIONS))
    ledger = Ledger(frontier, len(seeds) + int(np.clip(nodes, 2, 2000)), progress=False)
    ledger.visits |= seeds
    explore(graph, graph.neighbours, ledger, "logarithmic")
    return found + [replace(candidate, line=leader.line) for candidate in frontier.trained]


def cascade(scout: Scout, work: float) -> list[Candidate]:
    """Several networks, grown neuron by neuron."""
    host = Cascade(units=(3, 5, 8)[scout.effort.breadth], **scout.stage.shared)
    each = (host.units + 2) * scout.work(host)
    firsts = [
        scout.fresh("cascade", host.clone(units=0), host).tuned(whitening=scout.whitenings[i % 2])
        for i in range(int(np.clip(work / each, 2, 200)))
    ]
    return grow(firsts, scout.train, scout.stage.shop.windows, scout.random, refine=True)


def dgnn(scout: Scout, work: float) -> list[Candidate]:
    """The paper's evolution, in free run, with Levenberg-Marquardt as its local search."""
    shared = scout.stage.shared
    host = DGNN(
        kinds=(EITHER,) * (2 + min(shared["outputs"], 3)), feedback=scout.may_feed_back, **shared
    )
    trainings = work / scout.work(host, _LAMARCKIAN_ITERATIONS)
    if trainings < _FEWEST_TRAININGS and not scout.insists:
        return []
    pop_size = 2 * int(np.clip(np.sqrt(trainings / 2), 3, 50))
    (mean, spread), found = host.prior(), list[Candidate]()

    def improve(x: Genome, active: np.ndarray) -> tuple[Any, Any]:
        networks = [jax.tree.map(lambda a, i=i: a[i], x).network(host) for i in range(len(active))]
        starts = [
            Candidate.around_zero("dgnn", network, host, genes[mask], scout.random)
            for network, genes, mask in zip(networks, x.genes, active, strict=True)
        ]
        found.extend(trained := scout.train(starts, _LAMARCKIAN_ITERATIONS))
        return np.stack([c.fit.weights for c in trained]), [c.fit.error for c in trained]

    algorithm = two_islands(Box(mean - 2 * spread, mean + 2 * spread), pop_size, interval=4)
    evolution = generations(host, algorithm, improve, int(scout.random.integers(2**31)))
    for _ in itertools.islice(evolution, max(round(trainings / pop_size), 2)):
        pass
    return [replace(candidate, line=found[0].line) for candidate in found]


class Family(NamedTuple):
    """A search, its share of the first round in `auto`, and the least breadth that has it."""

    search: Callable[[Scout, float], list[Candidate]]
    share: float
    breadth: int


FAMILIES = {
    "narx": Family(narx, 0.3, 1),
    "recurrent": Family(recurrent, 0.42, 0),
    "dmlp": Family(dmlp, 0.42, 0),
    "cascade": Family(cascade, 0.08, 1),
    "dgnn": Family(dgnn, 0.08, 1),
    "state-space": Family(state_space, 0.08, 1),
}

"""A*, tabu search and simulated annealing (Obuchowicz 2003, sections 5.6.1 and 5.6.5).

Each takes a start, a function from a node to its neighbours, and a `Ledger`. It ends when the
budget is spent, a score reaches `target` or nothing is left, and returns the best visit.

>>> ledger = Ledger(lambda nodes, parents: [(n - 7) ** 2 for n in nodes], budget=50)
>>> tabu(0, lambda n: [n - 1, n + 1], ledger, target=0).node
7
"""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from jaxevo.checks import real_number, whole_number
from jaxevo.search.ledger import Ledger, Visit

Neighbours = Callable[[Any], Iterable[Hashable]]
# A walk that finds no new node for this many moves is going round in circles.
_PATIENCE = 2000


def a_star(
    start: Hashable,
    successors: Neighbours,
    ledger: Ledger,
    *,
    cost: Callable[[Any, Any], Any] = lambda node, successor: 0.0,
    heuristic: Callable[[Visit], Any] = lambda visit: visit.score,
    target: float = -math.inf,
    width: int = 1,
) -> Visit:
    """Expands the node with the least cost so far plus heuristic (eq. 5.45).

    Args:
        start: The first node.
        successors: Where a node leads.
        ledger: Scores the nodes. Any that it holds already are starts too.
        cost: Of one move. Costs may be vectors, which are compared entry by entry (eq. 5.49).
        heuristic: The estimate of the cost still to come.
        target: Expanding a node with such a score ends the search. That visit is returned, with the
            cheapest path found to it.
        width: How many nodes are expanded together, for larger batches.
    """
    width, waiting, order = whole_number("width", width), list[Any](), itertools.count()
    spent: dict[Hashable, Any] = {}

    def offer(visit: Visit, so_far: Any) -> None:
        if visit.node not in spent or _key(so_far) < _key(spent[visit.node]):
            spent[visit.node] = so_far
            heapq.heappush(waiting, (_key(so_far + heuristic(visit)), next(order), so_far, visit))

    with ledger.searching("A*"):
        ledger.visit([(start, None)])
        for visit in ledger.visits.values():
            offer(visit, np.zeros(()))
        while waiting and not ledger.is_spent:
            popped = [heapq.heappop(waiting) for _ in range(min(width, len(waiting)))]
            parents = [visit for *_, so_far, visit in popped if so_far is spent[visit.node]]
            if parents and parents[0].score <= target:
                return parents[0]
            moves = [(node, parent) for parent in parents for node in successors(parent.node)]
            ledger.visit(moves)
            for node, parent in moves:
                if known := ledger.visits.get(node):
                    step = np.asarray(cost(parent.node, node))
                    offer(
                        Visit(node, known.score, parent, known.payload), spent[parent.node] + step
                    )
            for late in parents[1:]:
                if late.score <= target:
                    heapq.heappush(waiting, ((-math.inf,), next(order), spent[late.node], late))
    return ledger.best


def _key(cost: Any) -> tuple[float, ...]:
    return tuple(np.ravel(cost).tolist())


def tabu(
    start: Hashable,
    neighbours: Neighbours,
    ledger: Ledger,
    *,
    tenure: int = 10,
    target: float = -math.inf,
) -> Visit:
    """Moves to the best neighbour, even a worse one, that is none of the last `tenure` nodes."""
    recent = deque([start], whole_number("tenure", tenure))
    with ledger.searching("Tabu search"):
        here = ledger.visit([(start, None)])
        for _ in _moves(ledger, target):
            allowed = [(node, here[0]) for node in neighbours(here[0].node) if node not in recent]
            if not (here := sorted(ledger.visit(allowed), key=lambda visit: visit.score)):
                break
            recent.append(here[0].node)
    return ledger.best


def anneal(
    start: Hashable,
    neighbours: Neighbours,
    ledger: Ledger,
    *,
    temperature: float = 1.0,
    cooling: float = 0.95,
    hold: int = 5,
    batch: int = 4,
    target: float = -math.inf,
    seed: int = 0,
) -> Visit:
    """Tries random neighbours, and accepts a worse one with probability exp(-loss / temperature).

    The temperature is multiplied by `cooling` after every `hold` trials (eq. 5.38). `batch`
    neighbours are scored together and tried in turn, until one is accepted.
    """
    temperature, cooling = (
        real_number("temperature", temperature, 0),
        real_number("cooling", cooling, 0, 1),
    )
    hold, batch, trials = whole_number("hold", hold), whole_number("batch", batch), 0
    random = np.random.default_rng(whole_number("seed", seed, 0, 2**63))
    with ledger.searching("Annealing"):
        here = ledger.visit([(start, None)])
        for _ in _moves(ledger, target):
            options = neighbours(here[0].node)
            options = options if isinstance(options, Sequence) else list(options)
            if not options:
                break
            drawn = random.choice(len(options), min(batch, len(options)), replace=False)
            for visit in ledger.visit([(options[i], here[0]) for i in drawn.tolist()]):
                tolerance = temperature * cooling ** (trials // hold) * random.exponential()
                trials += 1
                if visit.score <= here[0].score + tolerance:
                    here = [visit]
                    break
    return ledger.best


def _moves(ledger: Ledger, target: float) -> Iterable[None]:
    idle, checked = 0, 0
    while idle < _PATIENCE and not ledger.is_spent:
        newest = list(
            itertools.islice(reversed(ledger.visits.values()), len(ledger.visits) - checked)
        )
        if any(visit.score <= target for visit in newest):
            return
        idle, checked = 0 if newest else idle + 1, len(ledger.visits)
        yield

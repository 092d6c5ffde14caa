"""`search_dmlp`: A*, tabu search or annealing on the graph of architectures."""

import functools
import math
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxevo import search
from jaxevo.checks import real_number, whole_number
from jaxevo.errors import look_up
from jaxevo.models.architecture.bench import bench_for
from jaxevo.models.architecture.dmlp_graph import Frontier, Graph
from jaxevo.models.model import Model
from jaxevo.models.networks import DMLP
from jaxevo.models.networks.layers import MOST_ORDER
from jaxevo.models.training.workshop import Candidate
from jaxevo.search import Ledger, Visit

# What a weight costs, and what J_T over the first node's counts for.
COSTS = {
    "logarithmic": (0.03, lambda ratio: math.log(max(ratio, 1e-12))),
    "linear": (0.01, lambda ratio: ratio),
    "book": (1.0, lambda ratio: ratio),
}
_FRONTIER, _EXACT = 2, 1e-9


@dataclass(frozen=True)
class DmlpSearch:
    """The result of `search_dmlp`.

    Attributes:
        model: The smallest network that reached the target; failing that, the smallest whose J_T is
            within the tolerance of the best.
        tested: A row for each architecture, in the order of testing.
        path: The numbers of the rows that lead from the start to the model.
    """

    model: Model
    tested: pd.DataFrame
    path: list[int]


def search_dmlp(
    u: Any,
    y: Any,
    method: str = "a-star",
    *,
    validation: tuple[Any, Any] | None = None,
    budget: int = 200,
    target: float = 0.0,
    tolerance: float = 0.1,
    costs: str = "logarithmic",
    layers: int = 2,
    units: int = 8,
    order: int = 2,
    restarts: int = 4,
    epochs: int = 30,
    bias: bool = True,
    output: str = "linear",
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> DmlpSearch:
    """Grows a DMLP from its output neurons (Obuchowicz 2003, sections 5.6.3-5.6.5).

    The data are taken as they are, from the zero state. Levenberg-Marquardt trains the candidates.

    Args:
        u: The inputs, as for `train`.
        y: The outputs.
        method: "a-star", "tabu" or "annealing".
        validation: Other data (u, y), whose J_T scores a network. By default the last quarter.
        budget: The most architectures to test.
        target: A J_T that ends the search (delta of eq. 5.12).
        tolerance: The share of J_T that a smaller network may give away.
        costs: For A*, with n weights and r for J_T over the first node's: "book" is n + r
            (eq. 5.47-5.49), "linear" is 0.01 n + r, and "logarithmic" is 0.03 n + ln r.
        layers: The most hidden layers.
        units: The most neurons in each.
        order: The highest order of a filter.
        restarts: The trainings of each architecture.
        epochs: The iterations of each.
        bias: As for `DMLP`.
        output: As for `DMLP`.
        seed: The same seed gives the same search.
        out: A file of scores and weights, from which the same search resumes.
        progress: Whether to show a bar.
        **settings: Those of `jaxevo.search.tabu` or `anneal`.
    """
    look_up("method", method, dict.fromkeys(("a-star", "tabu", "annealing")))
    look_up("costs", costs, COSTS)
    limits = whole_number("layers", layers, 0, 4), whole_number("units", units, 1, 64)
    limits += (whole_number("order", order, 0, MOST_ORDER),)  # type: ignore[assignment]
    restarts, epochs = whole_number("restarts", restarts), whole_number("epochs", epochs)
    target, tolerance = real_number("target", target, 0), real_number("tolerance", tolerance, 0)
    seed = whole_number("seed", seed, 0, 2**63)

    def start(network: DMLP, host: DMLP, weights: Any, random: np.random.Generator) -> Candidate:
        return Candidate.around_zero("dmlp", network, host, weights, random, state_spread=0.0)

    with bench_for(functools.partial(DMLP, bias=bias, output=output), u, y, validation) as (
        bench,
        template,
    ):
        graph = Graph.up_to(template, *limits)  # type: ignore[call-arg]
        train = functools.partial(bench.shop.train, iterations=epochs)
        frontier = Frontier(graph, start, train, restarts, seed, bench.power)
        about = [
            bench.digest,
            method,
            costs,
            *limits,
            restarts,
            epochs,
            bias,
            output,
            seed,
            settings,
        ]
        ledger = Ledger(frontier, budget, out, about, progress)
        if method == "a-star":
            explore(graph, graph.successors, ledger, costs, target, **settings)
        elif method == "tabu":
            search.tabu(graph.start, graph.neighbours, ledger, target=target, **settings)
        else:
            first: Any = {"temperature": 0.1 * ledger.visit([(graph.start, None)])[0].score}
            search.anneal(
                graph.start, graph.neighbours, ledger, target=target, seed=seed, **first | settings
            )

    visits, least = list(ledger.visits.values()), ledger.best.score
    enough = target if least <= target else (1 + tolerance) * least + _EXACT
    chosen = min((v for v in visits if v.score <= enough), key=lambda v: (len(v.payload), v.score))
    networks = [graph.network(visit.node) for visit in visits]
    rows = [(n.describe(), n.size, v.score, n) for n, v in zip(networks, visits, strict=True)]
    tested = pd.DataFrame(rows, columns=["structure", "parameters", "J_T", "network"])
    model = bench.model(graph.network(chosen.node), chosen.payload)
    return DmlpSearch(
        model, tested, [list(ledger.visits).index(visit.node) for visit in chosen.path]
    )


def explore(
    graph: Graph,
    moves: Any,
    ledger: Ledger,
    costs: str,
    target: float = 0.0,
    width: int = _FRONTIER,
) -> None:
    """A* from the smallest node, and from any that `ledger` holds.

    The costs along a path add up to its end's size and depth, so those enter the heuristic.
    """
    (price, worth), (first,) = COSTS[costs], ledger.visit([(graph.start, None)])

    def total(visit: Visit) -> np.ndarray:
        ratio = visit.score / first.score if 0 < first.score < math.inf else visit.score
        return np.array([price * len(visit.payload) + worth(ratio), len(visit.node)])

    search.a_star(graph.start, moves, ledger, heuristic=total, target=target, width=width)

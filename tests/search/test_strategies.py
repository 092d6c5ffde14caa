"""The host's searches, on graphs with known answers."""

import numpy as np
import pytest
from scipy.sparse.csgraph import dijkstra

import jaxevo as je
from jaxevo.search import Ledger, a_star, anneal, tabu

# A false valley at 2, and the true one at 9.
HEIGHTS = [5, 3, 1, 2, 4, 6, 4, 3, 2, 0, 3, np.nan]


def beside(node):
    return [n for n in (node - 1, node + 1) if 0 <= n < len(HEIGHTS)]


def ledger(budget=100, calls=None, **options):
    def evaluate(nodes, parents):
        (calls if calls is not None else []).extend(nodes)
        return [(HEIGHTS[node], {"twice": 2 * node}) for node in nodes]

    return Ledger(evaluate, budget, **options)


@pytest.mark.parametrize("width", [1, 4])
def test_a_star_finds_the_shortest_path(width):
    lengths = np.random.default_rng(0).uniform(1, 30, (25, 25)) * (
        np.random.default_rng(1).random((25, 25)) < 0.2
    )
    exact = dijkstra(lengths)[:, 24]
    scores = Ledger(lambda nodes, _: [0.7 * exact[node] for node in nodes], 100)
    found = a_star(
        0,
        lambda n: np.flatnonzero(lengths[n]).tolist(),
        scores,
        cost=lambda a, b: lengths[a, b],
        target=0,
        width=width,
    )
    path = [visit.node for visit in found.path]
    assert (path[0], path[-1]) == (0, 24)
    assert lengths[path[:-1], path[1:]].sum() == pytest.approx(exact[0])


def test_vector_costs_are_compared_entry_by_entry():
    order = []
    scores = Ledger(lambda nodes, _: [1.0] * len(nodes), 100)
    costs = {"a": [1, 9], "b": [1, 2], "c": [0, 50]}

    def successors(node):
        order.append(node)
        return costs if node == "start" else []

    a_star(
        "start",
        successors,
        scores,
        cost=lambda _, node: costs[node],
        heuristic=lambda visit: np.zeros(2),
    )
    assert order == ["start", "c", "b", "a"]


def test_tabu_search_and_annealing_leave_a_false_valley_and_score_each_node_once():
    calls = []
    assert tabu(0, beside, ledger(calls=calls), tenure=2).node == 9
    assert sorted(calls) == list(range(12))
    assert anneal(0, beside, ledger(), temperature=5, cooling=0.999).node == 9
    assert anneal(0, beside, ledger(), temperature=0).node == 2


def test_the_budget_and_the_target_end_a_search():
    short, enough = ledger(4), ledger()
    assert (tabu(0, beside, short).node, len(short.visits)) == (2, 4)
    assert (tabu(0, beside, enough, target=1).node, len(enough.visits)) == (2, 3)


def test_a_search_resumes_after_a_kill_and_refuses_another_searchs_file(tmp_path):
    file, calls = tmp_path / "scores.jsonl", []
    tabu(0, beside, ledger(6, out=file, about="hills"))
    file.write_bytes(file.read_bytes()[:-7])
    resumed = ledger(calls=calls, out=file, about="hills")
    assert tabu(0, beside, resumed).node == 9
    assert calls == list(range(5, 12))
    assert resumed.visits[3].payload == {"twice": 6}
    tabu(0, beside, ledger(calls=calls, out=file, about="hills"))
    assert len(calls) == 7
    content = file.read_bytes()
    with pytest.raises(je.UsageError, match="these settings"):
        ledger(out=file, about="valleys")
    assert file.read_bytes() == content

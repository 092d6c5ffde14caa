"""Searches for a network's structure."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import jaxevo as je
from benchmarks.book.architectures import BITS, GATE_TOLERANCE, GATES
from jaxevo import models
from jaxevo.engine.threefry import seed_key
from jaxevo.models import DGNN, DMLP, MLP
from jaxevo.models.architecture.dgnn_genome import Genome, repaired
from jaxevo.models.architecture.dmlp_graph import Graph, inherited
from jaxevo.models.architecture.reduction import operated
from jaxevo.models.networks.dgnn import complexity
from jaxevo.models.networks.simulation import Simulator
from jaxevo.models.plants import signals

GRAPH = Graph.up_to(DMLP(), layers=3, units=8, order=3)
U = signals.mixed(300, hold=5)
CLEAN = np.tanh(2 * lfilter([0.5, 0.2], [1, -0.6], U))
Y = CLEAN + 0.005 * np.random.default_rng(0).normal(size=300)


def walked(seed, moves=8):
    node, random = GRAPH.start, np.random.default_rng(seed)
    for _ in range(moves):
        options = GRAPH.successors(node)
        node = options[random.integers(len(options))]
    return node


def test_a_node_has_a_successor_for_each_layer_and_neuron_with_permutations_merged():
    assert len(GRAPH.successors(((2, 1, 0), (1, 0), (2,)))) == 3 + 6
    assert GRAPH.successors(((1, 1), (3,))) == [
        ((1, 1), (0,), (3,)),
        ((1, 1, 0), (3,)),
        ((2, 1), (3,)),
    ]


@given(st.integers(0, 1000))
def test_every_move_has_its_reverse_and_successors_are_larger(seed):
    node = walked(seed)
    assert all(node in GRAPH.neighbours(other) for other in GRAPH.neighbours(node))
    assert all(
        GRAPH.network(other).size > GRAPH.network(node).size for other in GRAPH.successors(node)
    )


def test_a_child_starts_where_its_parent_ended():
    node, random, u = ((1, 1, 0), (1,)), np.random.default_rng(0), U[:, None]
    parent = GRAPH.network(node)
    weights = parent.random_weights(1)[0]

    def response(network, own):
        host = GRAPH.host(network.orders)
        padded = np.zeros(host.size)
        padded[network.places_in(host)] = own
        return Simulator(host, padded).run(np.zeros(host.state_size), u)

    expected = response(parent, weights)
    for child in map(GRAPH.network, GRAPH.successors(node)):
        change = response(child, inherited(child, parent, weights, random)) - expected
        assert change.std() < 0.2 * expected.std()


@pytest.mark.slow
def test_search_recovers_a_small_network_with_few_programs_and_resumes(tmp_path, compilations):
    settings = {"layers": 1, "units": 4, "out": tmp_path / "scores"}
    models.search_dmlp(U, Y, budget=10, **settings)
    compilations.clear()
    resumed = models.search_dmlp(U, Y, budget=30, **settings)
    assert not compilations
    assert resumed.model.network.orders == ((1,), (0,))
    assert np.std(resumed.model.simulate(U) - CLEAN) < 0.003
    assert resumed.tested.parameters[resumed.path].is_monotonic_increasing
    straight = models.search_dmlp(U, Y, budget=30, **settings | {"out": None})
    assert straight.tested.J_T[:5].equals(resumed.tested.J_T[:5])
    for method in ("tabu", "annealing"):
        found = models.search_dmlp(U, Y, method, budget=30, target=1e-4, layers=1, units=4)
        assert found.tested.J_T[found.path[-1]] <= 1e-4
        assert len(found.tested) < 30


@pytest.mark.slow
def test_the_logic_gates_need_nine_connections():
    network = MLP(inputs=2, hidden=(2,), outputs=3, output="tanh")
    found = models.select_connections(network, BITS, GATES, GATE_TOLERANCE)
    assert (found.model.parameter_count, found.compression_index, found.has_learnt) == (9, 60, True)
    np.testing.assert_allclose(found.model.simulate(BITS), GATES, atol=0.1)


def test_surgery_on_a_linear_model_equals_refitting_without_the_cheapest_weight():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(50, 6)) @ random.normal(size=(6, 6)), random.normal(size=50)
    refits = [np.linalg.lstsq(np.delete(x, i, axis=1), y) for i in range(6)]
    cheapest = int(np.argmin([refit[1][0] for refit in refits]))
    result = operated(np.linalg.lstsq(x, y)[0], x.T @ x, 1)
    np.testing.assert_allclose(result, np.insert(refits[cheapest][0], cheapest, 0), atol=1e-4)


@pytest.mark.parametrize("reducer", ["surgeon", "annealing"])
@pytest.mark.slow
def test_reduction_shrinks_a_network_and_keeps_its_accuracy(reducer):
    whole = models.train(DMLP(hidden=(3,)), U, Y, "levenberg-marquardt", starts=2).model
    stages = models.reduce_network(whole, U, Y, reducer)
    counts = [stage.parameter_count for stage in stages]
    assert counts == sorted(set(counts), reverse=True)
    assert counts[0] == 34
    assert counts[-1] <= 17
    assert np.std(stages[-1].simulate(U) - CLEAN) < 0.004


@pytest.mark.slow
def test_a_cascade_freezes_its_neurons_and_gains_from_them():
    stages = models.grow_cascade(U, Y, 2, starts=2)
    errors = [np.std(stage.simulate(U) - CLEAN) for stage in stages]
    assert errors[2] < 0.6 * errors[0]
    first, second = (stage.network.unflatten(stage.weights) for stage in stages[1:])
    assert all(
        np.array_equal(first[name], second[name]) for name in first if name.startswith("unit0")
    )


HOST = DGNN(inputs=5, kinds=(3, 3, 3))


@given(st.integers(0, 1000), st.floats(0, 1))
def test_repair_makes_a_correct_network_and_keeps_dormant_genes(seed, density):
    random = np.random.default_rng(seed)

    def drawn(shape, limit):
        return random.integers(1, limit, shape) * (random.random(shape) < density)

    codes = {name: drawn(shape, 5) for name, shape in HOST.filter_shapes.items()}
    broken = Genome(drawn(3, 3), codes, np.arange(126.0))
    genome = jax.device_get(jax.jit(repaired)(seed_key(seed), broken))
    is_on = genome.kinds > 0
    connected = genome.codes["synaptic"][:, is_on] > 0
    assert connected.any(axis=0).all()
    assert connected.any(axis=1).all()
    assert all(
        genome.codes[name].all() for name in ("activation", "out_synaptic", "out_activation")
    )
    assert all(
        np.array_equal(genome.codes[name][code > 0], code[code > 0]) for name, code in codes.items()
    )
    np.testing.assert_array_equal(genome.codes["synaptic"][:, ~is_on], codes["synaptic"][:, ~is_on])
    np.testing.assert_array_equal(
        np.flatnonzero(genome.active()), genome.network(HOST).places_in(HOST)
    )


def test_the_objectives_of_the_papers_figure_4():
    codes = {
        "synaptic": [[1, 2, 4], [3, 0, 4], [1, 0, 4], [0, 1, 4], [0, 1, 4]],
        "activation": [2, 3, 4],
        "loop": [0, 0, 4],
        "out_synaptic": [[2], [3], [4]],
        "out_activation": [3],
        "out_loop": [2],
    }
    counts = complexity(np.array([1, 2, 0]), {name: np.array(c) for name, c in codes.items()}, np)
    assert counts == [2, 6, 1, 1, 11]


@pytest.mark.parametrize("local_search", ["salomon", "genetic"])
@pytest.mark.slow
def test_the_design_returns_a_front_whose_errors_are_its_models(local_search, tmp_path):
    u, y = U[:80], Y[:80]
    settings = {"neurons": 2, "pop_size": 16, "generations": 25, "candidates": 16, "interval": 5}
    design = models.design_dgnn(u, y, local_search=local_search, final_iterations=200, **settings)
    front = design.fronts["y"]
    assert front.chosen.sum() == 1
    assert len(front) > 2
    assert not np.any(je.pareto_ranks(front.iloc[:, :6]))
    assert front.error[0] < 0.5 * np.sum(np.diff(y / y.std()) ** 2)
    row = front.iloc[0]
    scaled = np.stack([(u - u.mean())[1:] / u.std(), (y - y.mean())[:-1] / y.std()], axis=1)
    error = models.evaluate(row.network, row.weights, scaled, (y - y.mean())[1:] / y.std())
    assert 79 * error[0] == pytest.approx(row.error, rel=1e-3)
    design.model([0]).save(tmp_path / "m")
    errors = models.load(tmp_path / "m").predict(u, y, warmup=10) - y
    assert np.sum((errors[10:] / y.std()) ** 2) < 1.3 * row.error

"""Filters, networks, their derivatives, and populations of them."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax import numpy as jnp
from jax.flatten_util import ravel_pytree
from scipy.signal import lfilter

import jaxevo as je
from benchmarks.speed import plain_networks
from jaxevo import models
from jaxevo.models import DGNN, DMLP, MLP, Cascade, DynamicNeuron, Linear, Recurrent
from jaxevo.models.networks.filters import Filter
from jaxevo.models.networks.recurrent import contraction, free_form
from jaxevo.models.networks.rollouts import sensitivities
from jaxevo.models.networks.simulation import Simulator
from jaxevo.models.training.gradients import errors_and_gradients
from jaxevo.models.training.problem import mean_squared_errors
from jaxevo.models.training.windows import Windows, cuts
from tests.precision import imprecise, matrix_products

NETWORKS = [
    MLP(inputs=2, hidden=(3,), outputs=2),
    DMLP(inputs=2, hidden=(2, 2), outputs=2, order=((2, 0), (1, 3), (1, 0)), feedback=True),
    Cascade(inputs=2, units=2, outputs=2, order=1, integrators=(0.0, 0.25)),
    Recurrent(inputs=2, outputs=2, states=2, neurons=3),
    DGNN(inputs=2, outputs=2, kinds=(1, 2)),
]
U, Y = np.random.default_rng(0).normal(size=(2, 40, 2))
each_network = pytest.mark.parametrize("network", NETWORKS, ids=lambda n: type(n).__name__)


def run(network, weights, u=U):
    return Simulator(network, weights).run(np.zeros(network.state_size), u)


@pytest.mark.parametrize("order", [0, 1, 2, 5])
def test_a_neuron_is_scipys_filter_between_a_sum_and_tanh(order):
    neuron = DynamicNeuron(inputs=2, order=order)
    weights = neuron.random_weights(1, order)[0]
    p = neuron.unflatten(weights)
    with jax.enable_x64(True):
        bank = Filter.stable(list(p["output_taps"]), list(p.get("output_poles", ())))
    b, a = np.ravel(bank.numerator), np.append(1, bank.denominator)
    filtered = lfilter(b, a, U @ p["output_weights"], axis=0)
    expected = np.tanh(p["output_slope"] * filtered + p["output_bias"])
    np.testing.assert_allclose(run(neuron, weights), expected, atol=1e-12)
    assert b.sum() / a.sum() == pytest.approx(p["output_taps"].sum())


@given(st.lists(st.floats(-4, 4), min_size=1, max_size=5))
def test_filters_are_stable_whatever_their_weights(poles):
    with jax.enable_x64(True):
        bank = Filter.stable([1.0], list(jnp.array(poles)))
    assert np.abs(np.roots(np.append(1, bank.denominator))).max(initial=0) < 1


@given(st.integers(0, 1000), st.floats(0.01, 30))
def test_the_state_matrix_is_a_contraction_and_has_an_inverse_form(seed, size):
    free = size * np.random.default_rng(seed).normal(size=(3, 3))
    # The inverse raises the damping to 2e-6 of its largest, which moves A up to twice as far.
    tolerance = 4e-6 * np.linalg.norm(np.tril(free), 2) ** 2 + 1e-8
    with jax.enable_x64(True):
        matrix = np.asarray(contraction(free))
        assert np.linalg.norm(matrix, 2) < 1
        np.testing.assert_allclose(contraction(free_form(matrix)), matrix, atol=tolerance)


@pytest.mark.parametrize(
    ("network", "count"),
    [
        (DMLP(hidden=(5,), bias=False), 46),
        (DMLP(hidden=(5,)), 52),
        (DMLP(hidden=(5,), order=1), 40),
        (DMLP(hidden=(10, 10), bias=False), 246),
        (DMLP(hidden=(5, 3), bias=False), 77),
        (DMLP(hidden=(1,), bias=False), 14),
        (DMLP(hidden=(5,), order=((2, 1, 0, 2, 1), (2,)), bias=False), 38),
        (MLP(inputs=2, hidden=(7, 4)), 58),
        (DGNN(inputs=5, kinds=(3, 3, 3)), 126),
        (Linear(inputs=2, outputs=3, states=4), 16 + 8 + 12 + 6 + 3),
    ],
)
def test_parameter_counts(network, count):
    assert network.size == count


@each_network
def test_a_population_equals_its_members_and_flaxs_apply(network):
    weights = network.random_weights(3, 1)
    outputs = [run(network, row) for row in weights]
    errors = [np.mean((own - Y) ** 2) for own in outputs]
    np.testing.assert_allclose(models.evaluate(network, weights, U, Y), errors, rtol=1e-3)
    applied = jax.jit(network.apply)({"params": network.unflatten(weights[0])}, U)
    np.testing.assert_allclose(applied, outputs[0], atol=1e-4)


@pytest.mark.slow
def test_flax_initialises_a_network_with_zeros_where_an_order_ends():
    network = DMLP(hidden=(2,), order=((2, 0), (1,)))
    params = network.init(jax.random.key(0), U[:, :1])["params"]
    assert np.count_nonzero(ravel_pytree(params)[0]) == network.size == len(network.flatten(params))


@each_network
@pytest.mark.slow
def test_derivatives_agree_with_finite_differences(network):
    weights, step = network.random_weights(1, 2)[0], 1e-6
    moves = step * np.eye(network.size)
    slopes = np.stack([run(network, weights + m) - run(network, weights - m) for m in moves], -1)
    slopes /= 2 * step

    @jax.jit
    def derivatives(weights):
        chain = jax.jacfwd(lambda w: ravel_pytree(network.cell(w))[0])(weights)
        by_cell = sensitivities(network.cell(weights), jnp.zeros(network.state_size), U)[1]
        gradient = errors_and_gradients(network, weights[None], Windows.of([(U, Y)]))[1][0]
        return by_cell[..., : len(chain)] @ chain, gradient

    with jax.enable_x64(True):
        forward, backward = derivatives(weights)
    np.testing.assert_allclose(forward, slopes, atol=1e-6)
    expected = np.einsum("to,top->p", run(network, weights) - Y, slopes)
    np.testing.assert_allclose(backward, expected, atol=1e-4)


@pytest.mark.slow
def test_networks_agree_with_plain_implementations():
    layered, general = DMLP(inputs=2, hidden=(3, 2), outputs=2), DGNN(inputs=2, outputs=2)
    for network, plain in (
        (layered, plain_networks.plain_dmlp),
        (general, plain_networks.plain_dgnn),
    ):
        weights = 0.7 * network.random_weights(16)
        expected = plain(network)(weights, U, Y)
        np.testing.assert_allclose(models.evaluate(network, weights, U, Y), expected, rtol=2e-3)


def test_an_unstable_output_loop_ranks_last_exactly_when_its_roots_say_so():
    network = DGNN(kinds=(1,))
    weights = 3 * network.random_weights(64)
    errors = models.evaluate(network, weights, U[:5, 0], Y[:5, 0])
    for row, error in zip(weights, errors, strict=True):
        neuron = jax.device_get(network.cell(row)).output
        (pa, qa), (po, qo) = (
            (np.ravel(f.numerator), np.r_[1.0, np.ravel(f.denominator)])
            for f in (neuron.activation, neuron.loop)
        )
        closed = np.convolve(qa, qo) - np.pad(np.convolve(pa, po), 1)
        assert np.isinf(error) == (np.abs(np.roots(closed)).max() >= 1)
    assert 5 < np.isinf(errors).sum() < 59


@pytest.mark.parametrize(
    ("small", "host"),
    [
        (DMLP(hidden=(2,), order=((1, 0), (2,))), DMLP(hidden=(4,), order=3)),
        (Cascade(units=1), Cascade(units=3)),
        (Recurrent(states=1, neurons=2), Recurrent(states=3, neurons=4)),
        (
            DGNN(kinds=(2, 0), codes=([[2, 4]], [1, 3], [0, 1], [[4], [1]], [2], [0])),
            DGNN(kinds=(3, 3)),
        ),
    ],
    ids=lambda network: type(network).__name__,
)
def test_a_network_padded_with_zeros_is_the_same_network(small, host):
    random = np.random.default_rng(0)
    weights, x = small.random_weights(1)[0], np.zeros(small.state_size)
    x[-1] = random.normal()
    padded, padded_x = np.zeros(host.size), np.zeros(host.state_size)
    padded[small.places_in(host)], padded_x[small.states_in(host)] = weights, x
    expected = Simulator(small, weights).run(x, U[:, :1])
    np.testing.assert_allclose(
        Simulator(host, padded).run(padded_x, U[:, :1]), expected, atol=1e-12
    )


@given(st.lists(st.integers(1, 7000), min_size=1, max_size=12))
def test_windows_cover_every_sample_once_with_little_padding(lengths):
    spans = cuts(lengths)
    for record, length in enumerate(lengths):
        own = sorted((start, stop) for r, start, stop in spans if r == record)
        assert [0, *(stop for _, stop in own)] == [*(start for start, _ in own), length]
    longest = max(stop - start for _, start, stop in spans)
    assert longest <= 64 or longest * len(spans) <= 1.3 * sum(lengths)


def test_a_long_record_in_windows_has_the_error_of_one_run_and_skips_missing_outputs():
    network, (u, y) = DMLP(hidden=(2,)), np.random.default_rng(0).normal(size=(2, 5000, 1))
    weights, y[::7] = network.random_weights(1), np.nan
    expected = np.nanmean((run(network, weights[0], u) - y) ** 2)
    assert models.evaluate(network, weights, u, y)[0] == pytest.approx(expected, rel=1e-4)


def test_every_matrix_product_of_training_asks_for_the_highest_precision():
    from jaxevo.models.training.marquardt import Fit, improve

    network, windows = NETWORKS[3], Windows.of([(U, Y)])
    weights = network.random_weights(1)
    fit = Fit.start(network, 1, weights[0], 1.0, 0.1, 1.0, 0 * weights[0])
    with jax.enable_x64(True):
        step = jax.jit(improve, static_argnums=0).trace(network, windows, 1, fit, 1)
        errors = jax.jit(lambda w: mean_squared_errors(network, w, windows)).trace(weights)
        products = matrix_products(step) + matrix_products(errors)
    assert products
    assert not imprecise(products)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: DMLP(hidden=5), "layers' sizes"),
        (lambda: DMLP(hidden=(2,), order=((1,), (1,))), "lengths"),
        (lambda: DMLP(order=-1), "at least 0"),
        (lambda: MLP(activation="relu"), "Unknown activation"),
        (lambda: DGNN(kinds=(0, 0)), "not all 0"),
        (lambda: models.evaluate(DMLP(), np.zeros((2, 3)), U[:, 0], Y[:, 0]), "52 weights"),
        (lambda: models.evaluate(DMLP(), np.zeros((2, 52)), U, Y), "1 inputs"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(je.UsageError, match=message):
        make()

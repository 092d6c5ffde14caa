"""Generated kernels against JAX itself, on the card or with the same text on the host."""

import jax
import numpy as np
import pytest
from jax import lax
from jax import numpy as jnp

from jaxevo.engine.kernels import in_gpu_kernel, mapping, nvidia

NUMBERS = np.array([-np.inf, -7.5, -1, -0.3, -0.0, 0.4, 1, 2.5, 90, np.inf, np.nan])
PAIRS = np.stack(np.meshgrid(NUMBERS, NUMBERS)).reshape(2, -1)
TABLE = np.array([3.0, -1.0, 4.0, 1.5], np.float32)


def unary(x):
    names = "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc exp exp2 expm1"
    names += " log log1p sqrt rsqrt cbrt floor ceil abs neg sign square logistic is_finite"
    powers = [x**exponent for exponent in (-11, -2, 0, 1, 3, 9)]
    return [getattr(lax, name)(x) for name in names.split()] + powers + [jax.nn.relu(x)]


def binary(x):
    names = "add sub mul div rem pow atan2 max min eq ne lt le gt ge"
    others = [jnp.clip(x[0], -1, x[1]), lax.clamp(-1.0 + 0 * x[0], x[1], 2.0 + 0 * x[0])]
    return [getattr(lax, name)(x[0], x[1]) for name in names.split()] + others


def logic_and_integers(x):
    a, b = x > 0, x < 2
    count = a.astype(np.int32) * (2**31 - 1) + b
    choice = lax.select_n(a[0].astype(np.int32) + b[1], x[0], x[1], -x[0])
    return a & b, a | b, a ^ b, ~a, ~count, count * 3 - 1, count & 5, choice, a.any(), b.all()


def moves(x):
    grid = x.reshape(2, 3)
    padded = jnp.pad(grid, ((1, 0), (0, 2)), constant_values=7)
    written = x.at[np.array([4, 1])].set(x[:2] * 2)
    joined = jnp.concatenate([grid.T, jnp.stack([x[:2], x[4:]])])
    return padded, written, joined, x[::-2], x[np.array([5, 0, 0])], jnp.tile(x, 2), x[:0], *x


def products(x):
    grid = x.reshape(2, 3)
    batched = jnp.einsum("ij,ik->ijk", grid, grid, precision="highest")
    square = jnp.matmul(grid.T, grid, precision="highest")
    return square, batched, grid.sum(0), grid.prod(1), grid.max(), grid.min(1), x[:0].sum()


def varying_indices(x):
    index = 3 * (x[0] > 0).astype(np.int32) + 5 * (x[1] > 0) - 1  # from before to past the array
    options = {"allow_negative_indices": False}
    return [
        lax.dynamic_slice_in_dim(x, index, 2, **options),
        lax.dynamic_slice(jnp.sin(x).reshape(2, 3), (index, index - 2), (1, 2)),
        lax.dynamic_index_in_dim(TABLE, index, **options),
        lax.dynamic_update_slice_in_dim(x, -x[:2], index, 0, **options),
    ]


def loops(x):
    def swap(pair, row):
        return (pair[1], pair[0] + row), pair[0] * row

    def inner(total, row):
        return total + lax.scan(swap, (row, total), x)[1][-1] / 8, total

    halved = lax.while_loop(lambda c: c[0] > 0.1, lambda c: c / 2, jnp.abs(x))
    backwards = lax.scan(swap, (x[0], x[1]), x, reverse=True)
    return (
        halved,
        backwards,
        lax.scan(inner, x[0], TABLE.astype(x.dtype)),
        lax.fori_loop(0, 3, jnp.add, x),
    )


def branches(x):
    index = (x[0] > 0).astype(np.int32) + (x[1] > 0)
    chosen = lax.switch(index, [jnp.sin, lambda x: x[::-1], jax.checkpoint(jnp.tanh)], x)
    return chosen, lax.cond(x[2] > 0, lambda: x[3], lambda: x[4] * 2)


def lane_by_lane(function):
    """Without `vmap`, which would turn branches and varying indices into other primitives."""

    def of_lanes(x):
        if x.shape[-1] == 1:
            return jax.tree.map(lambda a: a[..., None], function(x[..., 0]))
        results = lax.map(function, jnp.moveaxis(x, -1, 0))
        return jax.tree.map(lambda a: jnp.moveaxis(a, 0, -1), results)

    return of_lanes


def random(*shape):
    return jnp.asarray(np.random.default_rng(0).normal(size=shape))


def assert_same(found, expected, tolerance=2e-5):
    assert jax.tree.structure(found) == jax.tree.structure(expected)
    for i, (a, b) in enumerate(zip(*map(jax.tree.leaves, (found, expected)), strict=True)):
        np.testing.assert_allclose(a, b, tolerance, tolerance, strict=True, err_msg=f"result {i}")


@pytest.mark.parametrize(
    "function",
    [unary, binary, logic_and_integers, moves, products, varying_indices, loops, branches],
)
def test_a_kernel_computes_what_jax_does(function, card, x64):
    x = {unary: NUMBERS, binary: PAIRS, logic_and_integers: PAIRS}.get(function, random(6, 67))
    of_lanes = lane_by_lane(function)
    with card() as kernels:
        found = jax.jit(lambda x: in_gpu_kernel(of_lanes, x))(x)
    assert kernels
    assert_same(found, jax.jit(of_lanes)(x), 1e-11 if x64 else 2e-5)


def filtered(pole, u):
    return lambda x: lax.scan(lambda x, u: (jnp.tanh(pole * x) + u, x), x, u)


def test_nested_vmaps_over_different_arrays_share_one_text(card):
    def everything(call):
        def of_one(pole, u, x):
            return call(filtered(pole, u), x)

        inner = jax.vmap(jax.vmap(of_one, (None, 0, None)), (0, None, 0))
        return jax.jit(jax.vmap(inner, (None, 0, 0)))(random(3), random(2, 4, 9), random(2, 3, 5))

    with card() as kernels:
        found = everything(in_gpu_kernel)
    assert len(set(kernels)) == 1
    assert_same(found, everything(lambda function, x: function(x)))


def test_a_kernel_inside_a_loop_and_its_derivatives(card):
    def total(call, pole, x):
        last = lax.fori_loop(0, 3, lambda _, x: call(filtered(pole, TABLE), x)[0], x)
        return jnp.sum(last**2)

    def everything(call):
        derivatives = jax.grad(total, (1, 2))(call, 0.5, random(5))
        return jax.jit(total, static_argnums=0)(call, 0.5, random(5)), derivatives

    with card() as kernels:
        found = everything(in_gpu_kernel)
    assert kernels
    assert_same(found, everything(lambda function, x: function(x)))


def test_the_text_does_not_grow_with_the_record(card):
    with card() as kernels:
        for length in (10, 100_000):
            jax.jit(lambda u, x: in_gpu_kernel(filtered(0.5, u), x))(random(length), random(3))
    assert kernels[0].count(";") == kernels[-1].count(";")


@pytest.mark.parametrize(
    "function",
    [
        jnp.sort,
        lambda x: jnp.linalg.solve(x[:4].reshape(2, 2), x[4:]),
        lambda x: (1e20 * x).astype(np.int32),
        lambda x: x.at[np.array([1, 9])].get(mode="fill", fill_value=0.0),
        lambda x: jnp.sin(jnp.tile(x, 4000)).max(),
        lambda x: jnp.exp(1j * x).real,
    ],
    ids=["sort", "solve", "saturation", "fill", "too long", "complex"],
)
def test_what_cannot_be_translated_is_left_to_xla(function, card):
    with card() as kernels:
        found = jax.jit(lambda x: in_gpu_kernel(lane_by_lane(function), x))(random(6, 5))
    assert not kernels
    assert_same(found, lane_by_lane(function)(random(6, 5)))


@pytest.mark.parametrize("fault", ["refuses", "is wrong"])
def test_a_card_that_fails_the_trial_is_reported_and_not_used(fault, monkeypatch):
    def launch(text, threads, inputs, outputs):
        if fault == "refuses":
            raise ImportError("no compiler")
        return [jnp.zeros(output.shape, output.dtype) for output in outputs]

    monkeypatch.setattr(nvidia, "is_nvidia", lambda device: True)
    monkeypatch.setattr(nvidia, "launch", launch)
    if jax.default_backend() == "cpu":
        monkeypatch.setattr(nvidia, "PLATFORM", "cpu")
    with pytest.warns(UserWarning, match="no compiler" if fault == "refuses" else "not equal"):
        assert not mapping._can_launch.__wrapped__(jax.devices()[0])


def test_a_sound_card_passes_the_trial(card, monkeypatch):
    trial = mapping._can_launch.__wrapped__
    monkeypatch.setattr(nvidia, "is_nvidia", lambda device: True)
    with card() as kernels:
        assert trial(jax.devices()[0])
    assert kernels

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax import lax
from jax import numpy as jnp

from jaxevo.engine import arrays
from jaxevo.engine.lanes import map_last
from jaxevo.engine.layout import compiler_options

TABLE = np.arange(47.0 * 3, dtype=np.float32).reshape(47, 3)

FUNCTIONS = {
    "broadcasts": lambda x, i: jnp.where(x[:, :1] > x[0], x * i[0], 2.0) + TABLE,
    "clamp": lambda x, i: lax.clamp(x[0, 0], x, jnp.float32(1)) + jnp.clip(x, -1, x[3]),
    "long reductions": lambda x, i: (
        x.sum(0),
        x.max(),
        jnp.tile(x, (9, 1)).min(0),
        (x > -2).all(0),
    ),
    "other reductions": lambda x, i: (jnp.argmax(x, 0), jnp.prod(x, 1), jnp.cumsum(x, 0), x.std()),
    "rows": lambda x, i: (
        arrays.take(x, i),
        arrays.take(x, i[0]),
        arrays.take(TABLE, i.reshape(2, 2)),
    ),
    "indexing": lambda x, i: (x[i - 50], x[i, 1], x[::-2, 1:], x.at[i].add(1), x[i[0]]),
    "shapes": lambda x, i: (
        x.T.reshape(-1),
        jnp.stack([x, TABLE], 1),
        jnp.pad(x, 1),
        *x[0],
        jnp.split(x, [2]),
    ),
    "products": lambda x, i: (x @ x[0], jnp.linalg.solve(jnp.eye(3) * 9 + x[:3], x[4])),
    "sorting": lambda x, i: (jnp.sort(x, 0), lax.top_k(x[:, 0], 3)),
    "loops": lambda x, i: (
        lax.scan(lambda c, row: (c / 2 + row, c), x[0], x),
        lax.fori_loop(0, i[0], lambda _, c: c + 1, x[0]),
        lax.cond(x[0, 0] > 0, jnp.sin, jnp.cos, x),
    ),
    "shared loops": lambda x, i: (
        arrays.repeat(
            arrays.largest_in_tile(i[0]),
            lambda k, c: (c[0] + x[k] * (k < i[0]), c[0]),
            (0.0 * TABLE[0], TABLE[1]),
        )[0],
        arrays.when_any(i[1] > 20, lambda: x[0], x[1]),
        arrays.when_any(i[1] > 99, lambda: x[0], x[1]),
        lax.dynamic_update_index_in_dim(x, x[2], i[0] + 20, 0),
    ),
    "short products": lambda x, i: (
        x[:5].T @ x[5:10],
        jnp.tensordot(x[:6].reshape(2, 3, 3), TABLE[:3] / 9, (1, 1)),
        i @ i,
    ),
    "derivatives": lambda x, i: jax.grad(lambda x: jax.nn.relu(jax.nn.softmax(x) - 0.2).sum())(x),
    "keys": lambda x, i: jax.random.normal(jax.random.fold_in(jax.random.key(0), i[0]), (3,)),
    "constants": lambda x, i: (
        1.0,
        TABLE,
        x.astype(jnp.int32) ** 2,
        abs(x + 1j) ** i[0].astype(bool),
    ),
    "empty": lambda x, i: (x[:0].sum(0), jnp.concatenate([x[:0], x]), x[:, :0].reshape(-1)),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_runs_last_equals_vmap(name):
    generator = np.random.default_rng(0)
    x, i = (
        generator.normal(size=(5, 47, 3)).astype(np.float32),
        generator.integers(0, 47, (5, 4), np.int32),
    )
    with jax.default_matmul_precision("highest"):
        expected = jax.jit(jax.vmap(FUNCTIONS[name], out_axes=-1))(x, i)
        ours = jax.jit(lambda *a: map_last(FUNCTIONS[name], a))(np.moveaxis(x, 0, -1), i.T)
    for a, b in zip(jax.tree.leaves(ours), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5, strict=True)


@jax.jit
def sums_and_counts(values, queries):
    sums = arrays.prefix_sums(values)
    return sums, arrays.count_at_most(sums, queries)


@pytest.mark.parametrize("size", [1, 2, 32, 33, 100, 1025])
@given(seed=st.integers(0, 10**6))
def test_prefix_sums_and_search_equal_numpy(size, seed):
    generator = np.random.default_rng(seed)
    values = generator.integers(0, 3, size, np.int32)
    queries = generator.integers(-1, values.sum() + 2, 50, np.int32)
    sums, counts = sums_and_counts(values, queries)
    np.testing.assert_array_equal(sums, np.cumsum(values))
    np.testing.assert_array_equal(
        counts, np.minimum(np.searchsorted(sums, queries, "right"), size - 1)
    )


def test_this_xla_knows_the_options_of_the_fast_path():
    assert len(compiler_options(jax.devices("cpu")[0])) == 3


def test_a_loop_bounded_by_the_tile_keeps_the_runs_last():
    def total(x, count):
        return arrays.repeat(arrays.largest_in_tile(count), lambda k, s: s + arrays.row(x, k), x[0])

    jaxpr = jax.make_jaxpr(lambda *a: map_last(total, a))(np.ones((4, 3, 5)), np.arange(5))
    assert "transpose" not in str(jaxpr)


def test_the_gpu_form_of_prefix_sums(monkeypatch):
    monkeypatch.setattr(arrays, "on_cpu", lambda: False)
    np.testing.assert_array_equal(arrays.prefix_sums(jnp.arange(100)), np.cumsum(np.arange(100)))

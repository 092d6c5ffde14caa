"""Trees as arrays: their rules, their variation and their interpreter."""

import functools
import pickle

import jax
import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from jax import numpy as jnp

import jaxevo as je
from jaxevo import trees
from jaxevo.engine.population import State
from jaxevo.trees import symbolic
from jaxevo.trees.functions import function
from jaxevo.trees.interpreter import execute, slopes
from jaxevo.trees.program import parameter_counts, prepared
from jaxevo.trees.variation import MUTATIONS


def softer(a, b):
    return jnp.where(a > b, a, jax.nn.sigmoid(b) ** 2)


EVERYTHING = trees.Grammar.of(3, [*trees.FUNCTIONS, softer], trees=2, nodes=21, parameters=42)
PLAIN = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "min": np.minimum,
    "max": np.maximum,
    "log": lambda a: np.log(abs(a)),
    "sqrt": lambda a: np.copysign(abs(a) ** 0.5, a),
    "softer": lambda a, b: np.where(a > b, a, (1 + np.exp(-b)) ** -2),
}


def by_recursion(node, rows):
    if isinstance(node.symbol, int):
        value = np.vstack([rows.T, np.ones(len(rows))])[node.symbol]
    else:
        operation = PLAIN.get(node.symbol.name) or getattr(np, node.symbol.name)
        value = operation(*(by_recursion(operand, rows) for operand in node.operands))
    return value if node.gain is None else node.gain * value


@functools.partial(jax.jit, static_argnums=2)
def drawn(key, grammar, count):
    return grammar.pack(trees.random_forests(key, grammar, count, 100))


@pytest.fixture
def float64():
    with jax.enable_x64(True), np.errstate(all="ignore"):
        yield


@pytest.mark.slow
def test_the_books_tree_keeps_four_gains(float64):
    """Obuchowicz (2003), eq. 6.4 and 6.5."""
    grammar = trees.Grammar.of(2, nodes=15)
    square = [("*", i, i) for i in (0, 1)]
    x = grammar.written(("+", ("+", ("+", 0, 1), ("*", 0, 1)), ("/", square[1], square[0])))
    x[15:30] = 2 + np.arange(15)
    a, b = sympy.symbols("a b")
    formula = symbolic.rounded(symbolic.expression(symbolic.nested(grammar, x)[0], [a, b]))
    assert formula == 5 * a + 6 * b + 7 * a * b + 10 * b**2 / a**2
    assert parameter_counts(grammar, grammar.unpack(x[None]).codes).tolist() == [4]
    assert trees.values(grammar, x[None], np.array([[2.0, 3.0]])).item() == 10 + 18 + 42 + 22.5


def test_every_way_to_evaluate_agrees_with_recursion(float64):
    grammar, random = EVERYTHING, np.random.default_rng(0)
    x, rows = np.asarray(drawn(jax.random.key(0), grammar, 150)), random.normal(size=(7, 3))
    forests = [symbolic.nested(grammar, one) for one in x]
    expected = np.array([[by_recursion(tree, rows) for tree in own] for own in forests])
    is_tame = (np.abs(expected) < 1e3).all(axis=(1, 2))
    assert is_tame.mean() > 0.6
    found = jax.jit(trees.values)(grammar, x, rows)
    np.testing.assert_allclose(found[is_tame], expected[is_tame], 1e-7, 1e-9)

    zeros = np.zeros((7, 2, 1))
    data = trees.Stretches(
        (), {"signals": rows[:, :, None], "targets": zeros, "weights": zeros + 1}, 7
    )
    sums = jax.jit(trees.free_runs)(grammar, trees.Recurrence(), data, grammar.unpack(x))
    products = np.einsum("iak,ibk->iab", expected, expected)
    np.testing.assert_allclose(sums[is_tame], products[is_tame], 1e-7, 1e-9)

    symbols = sympy.symbols("a b c", real=True)
    for own, values in list(zip(forests, expected, strict=True))[:25]:
        if np.all(np.abs(values) < 1e3):
            formula = symbolic.expression(own[0], symbols)
            assert float(formula.subs(dict(zip(symbols, rows[0], strict=True)))) == pytest.approx(
                values[0, 0], 1e-6, 1e-9
            )


@pytest.mark.slow
def test_the_bushiest_tree_finds_enough_registers(float64):
    for depth in range(1, 6):
        grammar, leaves = (
            trees.Grammar.of(1, "+ *", nodes=2 ** (depth + 1) - 1),
            np.arange(2.0**depth),
        )
        level = [(float(gain), 0) for gain in leaves]
        while len(level) > 1:
            level = [("+", *pair) for pair in zip(level[::2], level[1::2], strict=True)]
        one = np.ones((1, 1, 1))
        data = trees.Stretches((), {"signals": one, "targets": 0 * one, "weights": one}, 1)
        forests = grammar.unpack(grammar.written(*level)[None])
        assert (
            jax.jit(trees.free_runs)(grammar, trees.Recurrence(), data, forests).item()
            == leaves.sum() ** 2
        )


@pytest.mark.slow
def test_slopes_agree_with_differences(float64):
    grammar = trees.Grammar.of(3, "+ - * / tanh sin exp square", trees=2, nodes=15)
    variables = np.random.default_rng(1).uniform(0.5, 1.5, (3, 4))

    @jax.jit
    def both(x):
        program, gains = prepared(grammar, grammar.unpack(x))
        run = functools.partial(execute, grammar.functions, program)
        by_gain = jax.vmap(lambda d: run(gains + d, variables) - run(gains - d, variables), 0, 1)
        by_row = jax.vmap(lambda d: run(gains, variables + d) - run(gains, variables - d), 0, 1)
        steps = by_gain(1e-6 * np.eye(len(gains))), by_row(1e-6 * np.eye(3)[:, :, None])
        return slopes(grammar.functions, program, gains, variables)[1:], [s / 2e-6 for s in steps]

    results = [both(x) for x in drawn(jax.random.key(1), grammar, 30)]
    tame = [(ours, theirs) for ours, theirs in results if np.abs(theirs[0]).max() < 100]
    assert len(tame) > 20
    for ours, theirs in tame:
        for own, expected in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(own, expected, 1e-4, 1e-6)


@jax.jit
def varied(grammar, mutation, key):
    space, keys = trees.TreeSpace.of(grammar, first_functions=100), jax.random.split(key, 9)
    state = State.initial(space.scatter(keys[0], 33, 0), space, 0)

    def generation(population, keys):
        crossed = trees.SubtreeCrossover(0.9)(keys[0], population, state)
        mutated = mutation(keys[1], crossed, state)
        return mutated, jnp.stack([population.x, crossed.x, mutated.x])

    return jax.lax.scan(generation, state.population, keys[1:].reshape(4, 2))[1]


@given(
    st.integers(0, 2**31),
    st.sampled_from(MUTATIONS),
    st.integers(3, 21),
    st.sets(st.sampled_from(["+", "*", "/", "tanh", "min"]), min_size=1),
)
@pytest.mark.slow
def test_every_operator_gives_valid_trees_within_the_limits(seed, kind, most_nodes, allowed):
    grammar = trees.Grammar.of(3, "+ * / tanh min", trees=2, nodes=21, parameters=9, extras=1)
    grammar = grammar.allowing(allowed).replace(most_nodes=most_nodes)
    grammar.odds[1, grammar.first_leaf] = 0
    mutation = trees.TreeMutation(1.0, tuple(float(kind == other) for other in MUTATIONS))
    forests = grammar.unpack(np.asarray(varied(grammar, mutation, jax.random.key(seed))))
    codes = forests.codes.reshape(-1, 2, 21)
    sizes = np.sum(codes != 0, axis=2, keepdims=True)
    owed = 1 + np.cumsum(grammar.arity(codes) - 1, axis=2)
    assert np.array_equal(codes != 0, np.arange(21) < sizes)
    assert np.array_equal(np.argmax(owed == 0, axis=2), sizes[..., 0] - 1)
    assert 1 <= sizes.min() <= sizes.max() <= most_nodes
    assert all(np.all(grammar.odds[i, codes[:, i][codes[:, i] > 0]] > 0) for i in (0, 1))
    assert jax.jit(parameter_counts)(grammar, codes).max() <= 9
    assert np.isfinite(forests.gains).all()
    assert np.any(forests.codes[:, 0] != forests.codes[:, 1])
    growth = np.diff(sizes.reshape(4, 3, -1)[:, 1:], axis=1)
    assert kind != "prune" or growth.max() <= 0
    assert kind != "point" or not growth.any()


@pytest.fixture(scope="module")
def table():
    rows = np.random.default_rng(0).uniform(-2, 2, (200, 2))
    return rows, 3 * rows[:, 0] * rows[:, 1] - 0.5 * rows[:, 1]


@pytest.mark.slow
def test_whole_runs_are_swept_stored_and_compiled_once(table, tmp_path, compilations):
    search = je.models.EquationSearch(*table, "static", "+ *", nodes=15, parameters=6)
    settings = {"pop_size": 32, "epochs": 12, "runs": 3}
    results = je.sweep(
        "gp", search.problem, mutation_rate=[0.5, 0.9], out=tmp_path / "gp", **settings
    )
    best = je.load(tmp_path / "gp").best_x.values.reshape(6, -1)[
        np.argmin(results.best_value.values)
    ]
    assert search.equations(best, 4).text == "y = 3*u1*u2 - 0.5*u2"
    compilations.clear()
    other = je.sweep(
        "gp", search.problem, mutation_rate=[0.5, 0.2], penalty=2.0, seed=1, **settings
    )
    assert not compilations
    assert not np.array_equal(other.best_x, results.best_x)
    with pytest.raises(je.UsageError, match="problem of trees"):
        je.sweep("gp", "saddle", runs=1, epochs=1)


@pytest.mark.parametrize(
    ("fitting", "iterations", "tolerance"), [("marquardt", 20, 1e-7), ("ars", 3280, 0.03)]
)
def test_gains_are_fitted_and_scored_by_akaikes_criterion(
    float64, table, fitting, iterations, tolerance
):
    rows, y = table[0], table[1] + np.random.default_rng(1).normal(0, 0.1, 200)
    search = je.models.EquationSearch(
        rows,
        y,
        "static",
        "+ * exp",
        nodes=7,
        parameters=4,
        fitting=fitting,
        iterations=iterations,
        parsimony=0,
    )
    written = search.problem.grammar.written
    x = np.stack([written(("+", ("*", 0, 1), 1)), written(("exp", (1e3, ("*", 0, 0))))])
    found = jax.jit(lambda problem: problem(x, 0, jax.random.key(0)))(search.problem)
    columns = np.c_[rows.prod(axis=1), rows[:, 1]]
    weights, (squares,), *_ = np.linalg.lstsq(columns, y)
    assert found.values[0] == pytest.approx(
        np.log(squares / 200 / y.var()) / 2 + 2 / 200, abs=tolerance
    )
    right = search.equations(found.x[0]).sympy.popitem()[1]
    assert sorted(map(float, right.as_coefficients_dict().values())) == pytest.approx(
        sorted(weights), abs=tolerance
    )
    assert np.isnan(found.values[1]) if fitting == "marquardt" else not found.values[1] < 0


def test_a_users_function_is_kept_without_its_code():
    own = function(softer)
    copy = pickle.loads(pickle.dumps(own))
    a, b = jnp.array([1.0, -1.0]), jnp.array([0.5, 0.25])
    assert copy == own
    np.testing.assert_allclose(copy.compute(a, b), softer(a, b), 1e-6)
    for bad, cause in (
        (lambda a: a if a > 0 else -a, "without `if`"),
        (lambda a, b, c: a, "takes 3"),
        (lambda a: jax.scipy.special.erf(a), "erf cannot be written"),
        ("sine", "Did you mean 'sin'"),
        (("f", 1, (("eval", 0),), (1,)), "Unknown operation"),
    ):
        with pytest.raises(je.UsageError, match=cause):
            function(bad)

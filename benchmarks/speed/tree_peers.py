"""The same trees in other libraries. Each function prepares them, and returns the work to time.

A tree is a variable's number, or a sign and two trees. In a free run the variables are the last
three outputs and two inputs, and the result is the sum of the squared outputs.
"""

import contextlib
import io
import operator
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import numpy as jnp

SIGNS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
LAGS = 3
Work = Callable[[], Any]


def prefix(tree: Any) -> list[Any]:
    return [tree] if isinstance(tree, int) else [tree[0], *prefix(tree[1]), *prefix(tree[2])]


def kozax(trees: list[Any], u: np.ndarray) -> Work:
    from kozax.genetic_programming import GeneticProgramming

    nodes = len(prefix(trees[0]))
    operators = [{"string": sign, "fn": fn, "arity": 2} for sign, fn in SIGNS.items()]

    def unused(*_: Any) -> float:
        return 0.0

    unused.n_objectives = 1
    with contextlib.redirect_stdout(io.StringIO()):
        gp = GeneticProgramming(
            1, 100, unused, operators, [[f"x{i}" for i in range(5)]], max_nodes=nodes
        )

    def rows(tree: Any, done: list[Any]) -> list[Any]:
        if isinstance(tree, int):
            return [*done, (gp.string_to_node[f"x{tree}"], -1, -1, 0)]
        both = rows(tree[2], left := rows(tree[1], done))
        return [*both, (gp.string_to_node[tree[0]], len(left) - 1, len(both) - 1, 0)]

    def run(candidate: Any) -> Any:
        def step(past: Any, u: Any) -> Any:
            y = gp.tree_evaluator(candidate, jnp.concatenate([past, u]))
            return jnp.concatenate([y, past[:-1]]), y[0] ** 2

        return jax.lax.scan(step, jnp.linspace(0.5, 1, LAGS), u)[1].sum()

    population, every = (
        jnp.array([[rows(t, [])] for t in trees], np.float32),
        jax.jit(jax.vmap(run)),
    )
    return lambda: every(population)


def deap(trees: list[Any], u: np.ndarray) -> Work:
    from deap import gp

    primitives, samples = gp.PrimitiveSet("main", 5), u.tolist()
    for fn in SIGNS.values():
        primitives.addPrimitive(fn, 2)
    names = {sign: fn.__name__ for sign, fn in SIGNS.items()} | {i: f"ARG{i}" for i in range(5)}
    population = [gp.PrimitiveTree(primitives.mapping[names[n]] for n in prefix(t)) for t in trees]

    def run(tree: Any) -> float:
        function, (a, b, c), total = (
            gp.compile(tree, primitives),
            np.linspace(0.5, 1, LAGS).tolist(),
            0.0,
        )
        with contextlib.suppress(ZeroDivisionError):  # which only shortens its work
            for first, second in samples:
                a, b, c = function(a, b, c, first, second), a, b
                total += a * a
        return total

    return lambda: np.array([run(tree) for tree in population])


def gplearn(trees: list[Any], rows: np.ndarray) -> Work:
    from gplearn._program import _Program
    from gplearn.functions import _Function

    # Unprotected, which is the faster form.
    functions = {sign: _Function(fn, sign, 2) for sign, fn in SIGNS.items()}
    unused, columns = [None] * 7, np.asfortranarray(rows)
    population = [
        _Program(
            None, None, (2, 6), *unused, None, program=[functions.get(n, n) for n in prefix(t)]
        )
        for t in trees
    ]
    return lambda: [program.execute(columns) for program in population]


def operon(trees: list[Any], rows: np.ndarray) -> Work:
    import joblib
    import pyoperon

    rows = np.asfortranarray(rows)  # the data set is a view, so `work` must keep this alive
    data = pyoperon.Dataset(rows)
    variables = sorted(data.Variables, key=lambda variable: variable.Index)

    def text(tree: Any) -> str:
        if isinstance(tree, int):
            return variables[tree].Name
        return f"({text(tree[1])} {tree[0]} {text(tree[2])})"

    population = [
        pyoperon.InfixParser.Parse(text(t), {v.Name: v.Hash for v in variables}) for t in trees
    ]
    result, span = np.zeros(len(trees) * len(rows), np.float32), pyoperon.Range(0, len(rows))

    def work() -> np.ndarray:
        pyoperon.EvaluateTrees(population, data, span, result, joblib.cpu_count())
        return result.reshape(len(trees), len(rows))

    return work

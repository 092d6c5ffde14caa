"""The interpreter of trees, and symbolic regression from end to end."""

import functools
import importlib.util
import itertools
import time
from typing import Any

import jax
import joblib
import numpy as np

from benchmarks.common import print_table, seconds
from benchmarks.speed import tree_peers
from jaxevo import models, trees
from jaxevo.engine.backend import on_cpu
from jaxevo.models.equations.recurrences import Lagged

# Nodes, trees, and steps or rows. Nothing was tuned on any but the first of each.
FREE_RUNS = [(31, 1024, 200), (15, 4000, 50), (63, 300, 2000)]
TABLES = [(31, 1024, 1000), (15, 4000, 150), (63, 200, 50_000)]


def _population(nodes: int, count: int, is_kept: Any = None) -> tuple[Any, ...]:
    """Random trees of just so many nodes, among those that `is_kept` accepts."""
    random, grammar = np.random.default_rng(0), trees.Grammar.of(5, "+ - * /", nodes=nodes)

    def tree(functions: int) -> Any:
        if not functions:
            return int(random.integers(5))
        left = int(random.integers(functions))
        return "+-*/"[random.integers(4)], tree(left), tree(functions - 1 - left)

    own: list[Any] = []
    while len(own) < count:
        made = [tree(nodes // 2) for _ in range(count)]
        x = np.array([grammar.written(one) for one in made], np.float32)
        own += itertools.compress(
            zip(made, x, strict=True), is_kept(grammar, x) if is_kept else made
        )
    made, x = zip(*own[:count], strict=True)
    return grammar, list(made), np.array(x)


def _row(case: tuple[int, ...], ours: Any, peers: dict[str, Any]) -> dict[str, Any]:
    first, expected, own = seconds(ours), np.asarray(ours()), seconds(ours, 7)
    row = dict(zip(("nodes", "trees", "samples"), case, strict=True))
    row |= {"million nodes/s": np.prod(case, dtype=float) / own / 1e6, "compile s": first - own}
    for name, prepare in peers.items():
        if importlib.util.find_spec({"Operon": "pyoperon"}.get(name, name.lower())):
            work = prepare()
            is_close = np.isclose(np.ravel(work()), expected.ravel(), 0.01, 1e-3, equal_nan=True)
            # Python stops at a division by zero, where arrays go on with an infinity.
            assert is_close.mean() > 0.7, f"{name} agrees on only {is_close.mean():.0%}"
            row[f"× {name}"] = seconds(work, 3) / own  # noqa: RUF001
    return row


def _free_runs(u: np.ndarray) -> Any:
    zeros = np.zeros((len(u), 1, 1), np.float32)
    samples = {"signals": u[:, :, None], "targets": zeros, "weights": zeros + 1}
    start = np.linspace(0.5, 1, tree_peers.LAGS, dtype=np.float32)[:, None]
    system, data = (
        Lagged(np.zeros(5, np.float32), 1, len(start)),
        trees.Stretches(start, samples, len(u)),
    )
    return jax.jit(
        lambda grammar, x: trees.free_runs(grammar, system, data, grammar.unpack(x))[:, 0, 0]
    )


def _tame(u: np.ndarray) -> Any:
    """The test for trees that are stable and not chaotic, so that results can be compared."""
    runs = _free_runs(u), _free_runs(u * np.float32(1 + 1e-6))

    def is_tame(*population: Any) -> np.ndarray:
        plain, nudged = (np.asarray(run(*population)) for run in runs)
        return np.isclose(plain, nudged, 1e-4, 0) & (plain > 1) & (plain < 1e6)

    return is_tame


def interpreter(quick: bool) -> None:
    """Under a plain `jit`, from the genomes: their translation is timed too."""
    random, rows, copies = np.random.default_rng(1), [], 1 if on_cpu() else 64
    for nodes, count, steps in [(7, 20, 10)] if quick else FREE_RUNS:
        u = random.uniform(0.5, 1.5, (steps, 2)).astype(np.float32)
        grammar, made, x = _population(nodes, count, _tame(u))
        ours = functools.partial(_free_runs(u), grammar, jax.device_put(np.tile(x, (copies, 1))))
        peers = {"Kozax": functools.partial(tree_peers.kozax, made * copies, u)}
        peers |= {"DEAP": functools.partial(tree_peers.deap, made, u)} if on_cpu() else {}
        rows.append(_row((nodes, count * copies, steps), ours, peers))
    print_table(f"Trees in free run, on {joblib.cpu_count()} cores", rows)

    rows = []
    for nodes, count, samples in [(7, 20, 10)] if quick else TABLES:
        table = random.uniform(0.5, 1.5, (samples, 5)).astype(np.float32)
        grammar, made, x = _population(nodes, count)
        arrays = jax.device_put((np.tile(x, (copies, 1)), table))
        ours = functools.partial(jax.jit(trees.values), grammar, *arrays)
        makers = {"gplearn": tree_peers.gplearn, "Operon": tree_peers.operon} if on_cpu() else {}
        with np.errstate(all="ignore"):
            peers = {name: functools.partial(make, made, table) for name, make in makers.items()}
            rows.append(_row((nodes, count * copies, samples), ours, peers))
    print_table("Trees on a table", rows)


# Each formula's columns are uniform on (1, 3), and two more are idle.
LAWS = {
    "a b / (c + d)": (4, lambda a, b, c, d: a * b / (c + d)),
    "a exp(-b c / 2)": (3, lambda a, b, c: a * np.exp(-b * c / 2)),
    "sqrt(a^2 + 3 b^2)": (2, lambda a, b: np.sqrt(a * a + 3 * b * b)),
    "Friedman 1": (5, lambda a, b, c, d, e: 10 * np.sin(a * b / 2) + 5 * (c - 2) ** 2 + 5 * d + e),
}


def regression(quick: bool) -> None:
    """Each tool with its defaults and the same functions, on 1,000 rows with 1% of noise."""
    from gplearn.genetic import SymbolicRegressor as Gplearn
    from pyoperon.sklearn import SymbolicRegressor as Operon

    cores, rows = joblib.cpu_count(), []
    tools = {
        "jaxevo, quick": lambda: models.SymbolicRegressor(effort="quick"),
        "jaxevo": models.SymbolicRegressor,
        "gplearn": lambda: Gplearn(
            function_set=["add", "sub", "mul", "div", "sqrt", "abs", "log", "sin", "cos"],
            n_jobs=cores,
            random_state=0,
        ),
        "Operon": lambda: Operon(
            "add,sub,mul,div,sqrt,abs,exp,log,sin,cos,tanh,constant,variable",
            optimizer_iterations=5,
            n_threads=cores,
            random_state=0,
        ),
    }
    for name, (count, law) in list(LAWS.items())[: 1 if quick else None]:
        random = np.random.default_rng(0)
        table = random.uniform(1, 3, (3000, count + 2))
        y, row = law(*table.T[:count]), {"law": name}
        noisy = y[:1000] + random.normal(0, 0.01 * y.std(), 1000)
        for tool, make in tools.items():
            began, fitted = time.perf_counter(), make().fit(table[:1000], noisy)
            taken, error = time.perf_counter() - began, fitted.predict(table[1000:]) - y[1000:]
            row[tool] = f"{np.sqrt(np.mean(error**2)) / y.std():.2%} in {taken:.1f} s"
        rows.append(row)
    print_table("RMSE against the true law on new rows, as a share of its deviation", rows)

"""The first round of the two families of evolved equations."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from jaxevo.models.equations import problems
from jaxevo.models.equations.networks import NARX, Evolved, StateSpace
from jaxevo.models.equations.searching import Found, Hunt, is_exact
from jaxevo.models.equations.seeds import first_trees
from jaxevo.models.equations.stretches import measured, past
from jaxevo.models.identification.scouting import Scout
from jaxevo.models.training.workshop import Candidate
from jaxevo.trees.functions import function_set

NARX_FUNCTIONS = "+ * / sqrt abs tanh exp sin"
# With these, bounded inputs give bounded trees.
STATE_SPACE_FUNCTIONS = "+ * sqrt tanh"
_NODES, _GAINS, _SAMPLES, _LONGEST_LAG = 79, 19, 16_384, 8
# Alone, a family also takes work that the later rounds of so few candidates leave over.
_ALONE, _ONE_STEP = 1.6, 0.45
# The work of a generation: one step ahead, for each further step, and for a state-space step.
_GENERATION, _STEP, _STATE_STEP = 0.03, 0.009, 6e-4
# Fitting all trees together takes time cubic in their number.
_MOST_OUTPUTS = 6
_PRICES, _STATE_SPACE_POPULATION, _PRIOR_SPREAD = 12, 48, 10.0


def narx(scout: Scout, work: float) -> list[Candidate]:
    """A search for each output: one step ahead, and unless that is exact, in free run."""
    stage, outputs = scout.stage, scout.stage.shared["outputs"]
    if outputs > _MOST_OUTPUTS and not scout.insists:
        return []
    lags = scout.lags or _lags(scout)
    sizes = {"lags": lags, "input_lags": lags, "nodes": _NODES, "gains": max(_GAINS, outputs)}
    empty = NARX(
        **_shared(scout, NARX_FUNCTIONS), **sizes, origin=problems.origins_of(stage.conversion)
    )
    u, y = measured(stage.shop.windows, stage.shop.windows_for(_SAMPLES))
    # The inputs behind a record's first outputs were not logged.
    y[:, : min(stage.conversion.delays.max(), y.shape[1] // 4)] = np.nan
    work *= (_ALONE if scout.insists else 1) / outputs

    fronts = [_one_output(scout, empty, u, y, output, work) for output in range(outputs)]
    chosen = {tuple(map(id, own)): own for own in _combinations(fronts)}.values()
    individuals = [(_joined(empty, own), all(map(is_exact, own))) for own in chosen]
    held = [(*empty.holding(x), exact) for x, exact in individuals]
    host = empty.shell.clone(gains=max(_GAINS, 8 * math.ceil(max(len(h[1]) for h in held) / 8) - 1))
    whole = stage.shop.windows
    states = np.concatenate([past(a[:, :1], range(lags))[:, 0] for a in (whole.y, whole.u)], axis=1)
    return scout.train(
        [
            _candidate("narx", network, host, weights, network.layout, states, exact)
            for network, weights, exact in held
        ]
    )


def _lags(scout: Scout) -> int:
    """More for a plant of high order, and fewer where there are many signals."""
    stage = scout.stage
    order = -(-stage.baseline.network.state_size // stage.shared["outputs"])
    most = max(16 // (stage.shared["inputs"] + stage.shared["outputs"]), 2)
    shortest = max(map(len, stage.records)) // 10
    return max(min(max(order + 1, 4), most, _LONGEST_LAG, shortest), 1)


def _one_output(
    scout: Scout, empty: NARX, u: np.ndarray, y: np.ndarray, output: int, work: float
) -> list[Found]:
    problem = problems.narx_problem(empty, u, y, [output])
    report = scout.stage.shop.report
    hunt = Hunt(problem, scout.random, report=lambda share: report(None, share * work / 2))
    hunt.search(
        _ONE_STEP * work / _GENERATION, first_trees(problem.grammar, *problems.regressors(problem))
    )
    if hunt.is_exact:
        return hunt.front
    horizon = int(np.clip(2 * scout.stage.slowest, 8, problems.LONGEST_STRETCH))
    hunt.rejudge(problems.in_free_run(problem, horizon))
    hunt.search((1 - _ONE_STEP) * work / (_GENERATION + _STEP * horizon))
    return hunt.front


def _combinations(fronts: Sequence[list[Found]]) -> list[Sequence[Found]]:
    """A tree for each output, at every price of a parameter."""
    if len(fronts) == 1:
        return [(one,) for one in fronts[0]]
    return [
        [min(front, key=lambda one: one.error + price * one.parameters) for front in fronts]
        for price in np.geomspace(1e-3, 3, _PRICES)
    ]


def _joined(empty: NARX, trees: Sequence[Found]) -> np.ndarray:
    grammar, rows = empty.grammar, []
    for output, one in enumerate(trees):
        codes, gains = one.x.reshape(2, -1)
        renamed = np.arange(grammar.constant + 1)
        renamed[grammar.first_leaf : -1] = grammar.first_leaf + problems.variable_order(
            empty, [output]
        )
        rows.append((renamed[codes.astype(int)], gains))
    return np.swapaxes(rows, 0, 1).ravel()


def state_space(scout: Scout, work: float) -> list[Candidate]:
    """Runs of each order, from linear lags."""
    stage = scout.stage
    inputs, outputs = stage.shared["inputs"], stage.shared["outputs"]
    states = min(outputs + 2, 6)
    gains = states * (min(inputs, 4) + 3) + 3
    host = StateSpace(**_shared(scout, STATE_SPACE_FUNCTIONS), states=states, nodes=23, gains=gains)
    # Around their means, signals leave the states near the zero from which they start.
    host = host.clone(origin=problems.origins_of(stage.conversion, far=0))
    u, y = measured(stage.shop.windows, stage.shop.windows_for(_SAMPLES))
    problem = problems.state_space_problem(host, u, y, scout.slowest)
    work *= _ALONE if scout.insists else 1
    each = _STATE_STEP * int(problem.fitted.steps) * (host.size / 24) ** 1.5 * outputs**0.5
    orders, candidates = range(states - 2, states + 1), []
    if work < 4 * each * len(orders) and not scout.insists:
        return []
    for order in orders:
        grammar = host.grammar.replace(odds=problems.state_space_odds(host, order))
        own = problem.replace(space=problem.space.replace(grammar=grammar))
        hunt = Hunt(own, scout.random, _STATE_SPACE_POPULATION)
        seeds = [
            problems.lag_seeds(host, order, scout.slowest, hunt.pop_size, scout.random)
            for _ in "ab"
        ]
        generations = max(round(work / len(orders) / each / 2), 1)
        hunt.run_all(generations, [{"seeds": own} for own in seeds])
        stage.shop.report(None, work / len(orders))
        front = hunt.front
        candidates += [_of_order(host, order, one.x) for one in front[:: -max(len(front) // 4, 1)]]
    return scout.train(candidates)


def _of_order(host: StateSpace, order: int, x: np.ndarray) -> Candidate:
    grammar, (codes, gains, extras) = host.grammar, host.grammar.unpack(x)
    own = codes[: 2 * order] - (host.states - order) * (
        codes[: 2 * order] >= grammar.first_leaf + order
    )
    c = extras.reshape(host.states + 1, -1)[[*range(order), -1]]
    parts = [own.ravel(), gains[: 2 * order].ravel(), c.ravel()]
    network, weights = host.clone(states=order).holding(np.concatenate(parts))
    return _candidate("state-space", network, host.shell, weights, host.holding(x)[0].layout)


def _shared(scout: Scout, default: str) -> dict[str, Any]:
    functions = [function.as_stored() for function in scout.functions or function_set(default)]
    return {name: scout.stage.shared[name] for name in ("inputs", "outputs")} | {
        "functions": functions
    }


def _candidate(
    family: str,
    network: Evolved,
    host: Evolved,
    weights: np.ndarray,
    layout: Any,
    states: np.ndarray | None = None,
    is_held: bool = False,
) -> Candidate:
    """An exact fit `is_held`, since a poor first state could only spoil it."""
    spread = (not is_held) * np.maximum(np.abs(weights), 0.1)
    candidate = Candidate.of(family, network, host, weights, spread, weights, _PRIOR_SPREAD)
    fit = candidate.fit.replace(layout=layout, decay=np.float64(0.01))
    return replace(candidate, fit=fit if states is None else fit.replace(states=states))

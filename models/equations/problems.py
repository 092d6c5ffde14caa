"""The search for each kind of equation, as a problem for `gp`."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from jaxevo.errors import UsageError
from jaxevo.models.data.conversion import Conversion
from jaxevo.models.data.timing import filled
from jaxevo.models.equations.networks import NARX, StateSpace
from jaxevo.models.equations.recurrences import LARGEST_POLE, Lagged
from jaxevo.models.equations.stretches import cut, of_rows, past, spread_starts
from jaxevo.trees import Grammar, Recurrence, Stretches, TreeProblem, TreeSpace
from jaxevo.trees.rollouts import LANES

LONGEST_STRETCH, _STATE_SPACE_LANES, _JUDGED_SAMPLES = 32, 8, 1536
_REGRESSED_STEPS = 8
# How much likelier a signal's value is to be drawn than that of the sample before.
_RECENCY = 1.25
# In deviations.
_FAR_FROM_ZERO = 8


class Scaling(NamedTuple):
    """Trees see (column - centre) / scale."""

    centres: np.ndarray
    scales: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray) -> "Scaling":
        deviation = np.where(np.ptp(table, axis=0) > 0, table.std(axis=0), 0)
        return cls(_centres(table.mean(axis=0), deviation), np.where(deviation, deviation, 1))

    def applied(self, table: np.ndarray) -> np.ndarray:
        return (table - self.centres) / self.scales


def origins_of(conversion: Conversion, far: float = _FAR_FROM_ZERO) -> tuple[float, ...]:
    """What trees add to the standardised outputs and inputs."""
    mean, deviation = conversion.means, conversion.deviations
    shifts = mean - _centres(mean, deviation, far)
    return tuple((shifts / np.where(deviation, deviation, 1)).tolist())


def _centres(mean: np.ndarray, deviation: np.ndarray, far: float = _FAR_FROM_ZERO) -> np.ndarray:
    """Zero, around which laws are mostly simplest, or far from it a round number near the mean."""
    near = [
        round(own, -math.floor(math.log10(spread / 2))) if spread else own
        for own, spread in zip(mean.tolist(), deviation.tolist(), strict=True)
    ]
    return np.where(np.abs(mean) < far * deviation, 0, near)


def table_problem(grammar: Grammar, table: np.ndarray, used: int | None = None) -> TreeProblem:
    """For the first `used` rows of a scaled table, whose last columns are the trees' targets."""
    rows, targets = np.split(table, [grammar.variables], axis=1)
    used, odds = used or len(table), np.array(grammar.odds)
    odds[:, grammar.first_leaf : grammar.constant] = np.ptp(rows, axis=0) > 0
    data = of_rows(rows, targets, (np.arange(len(table)) < used).astype(float))
    space = TreeSpace.of(grammar.replace(odds=odds))
    return TreeProblem(space, None, Recurrence(), data._replace(steps=-(-used // LANES)))


def variable_order(network: NARX, modelled: list[int]) -> np.ndarray:
    """The network's variables, with those of the `modelled` outputs first."""
    places = np.arange(network.grammar.variables)
    is_own = (places < network.own_states) & np.isin(places % network.outputs, modelled)
    return np.concatenate([places[is_own], places[~is_own]])


def narx_problem(network: NARX, u: np.ndarray, y: np.ndarray, modelled: list[int]) -> TreeProblem:
    """For some outputs, given the others' measured past. Gains fit one-step errors.

    Args:
        network: The lags, functions and limits.
        u: Scaled inputs, of shape (windows, samples, inputs).
        y: Scaled outputs likewise, with NaN where they are unknown.
        modelled: The outputs to find trees for.
    """
    order, own = variable_order(network, modelled), network.lags * len(modelled)
    lags, input_lags = range(1, network.lags + 1), range(network.input_lags + 1)
    bridged = np.stack([filled(window) for window in y])
    variables = np.concatenate([past(bridged, lags), past(u, input_lags)], axis=2)[:, :, order]
    is_late = np.arange(y.shape[1]) >= max(network.lags, network.input_lags)
    is_known = np.isfinite(y[:, :, modelled]).any(axis=2) & is_late
    if not is_known.any():
        raise UsageError(f"The records are too short for an equation with {network.lags} lags.")
    is_whole = is_known & np.isfinite(past(y, lags)).all(axis=2)
    is_good = is_whole if 4 * is_whole.sum() > is_known.sum() else is_known

    def stretches(starts: Any, length: int, targets: np.ndarray) -> Stretches:
        return cut(starts, length, variables[starts][:, :own], variables[:, :, own:], targets)

    targets = y[:, :, modelled]
    fitted = stretches(spread_starts(is_good, LANES), LONGEST_STRETCH, targets)
    length = min(int(np.flatnonzero(is_known.any(axis=0))[-1]), _JUDGED_SAMPLES)
    windows = np.flatnonzero(is_good.any(axis=1))[: _JUDGED_SAMPLES // length]
    judged = stretches((windows, is_good[windows].argmax(axis=1)), length, targets)

    grammar = network.grammar.replace(trees=len(modelled))
    ages = np.concatenate([np.repeat(lags, network.outputs), np.repeat(input_lags, network.inputs)])
    odds = np.array(grammar.odds[: len(modelled)])
    leaves = _RECENCY ** -np.maximum(ages[order] - 1, 0) * (np.ptp(variables, axis=(0, 1)) > 0)
    odds[:, grammar.first_leaf : grammar.constant] = leaves
    system = Lagged(network.system().origin[order], len(modelled), network.lags)  # type: ignore[attr-defined]
    problem = TreeProblem(TreeSpace.of(grammar.replace(odds=odds)), None, system, fitted, judged)
    return one_step_ahead(problem, min(-(-int(is_good.sum()) // LANES), 3))


def regressors(problem: TreeProblem) -> tuple[np.ndarray, np.ndarray]:
    """The variables and the first tree's target, a sample in each row, of a NARX problem."""
    system: Any = problem.system
    data, steps = problem.fitted.samples, _REGRESSED_STEPS
    state, rows = problem.fitted.start, []
    for signals, targets in zip(data["signals"][:steps], data["targets"], strict=False):
        rows.append(np.vstack([state, signals, targets[:1]]).T)
        state = np.vstack([targets, state[: -system.outputs]])
    is_whole = data["weights"][:steps].all(axis=1).cumprod(axis=0).ravel() > 0
    table = np.concatenate(rows)[is_whole] + np.append(system.origin, system.origin[0])
    return table[:, :-1], table[:, -1]


def one_step_ahead(problem: TreeProblem, steps: int) -> TreeProblem:
    assert problem.judged is not None
    samples = problem.fitted.samples
    fitted = problem.fitted._replace(samples=samples | {"trust": samples["weights"]}, steps=steps)
    return problem.replace(fitted=fitted, judged=problem.judged._replace(steps=0))


def in_free_run(problem: TreeProblem, horizon: int) -> TreeProblem:
    """A NARX problem whose gains fit runs of `horizon` steps, and that judges long ones."""
    assert problem.judged is not None
    samples, judged = problem.fitted.samples, problem.judged
    # Half trust in the first few measurements evens out the noise in a stretch's start.
    trust = 0.5 * samples["weights"] * (np.arange(LONGEST_STRETCH) < horizon // 6)[:, None, None]
    return problem.replace(
        fitted=problem.fitted._replace(samples=samples | {"trust": trust}, steps=horizon),
        judged=judged._replace(steps=len(judged.samples["targets"])),
    )


def state_space_problem(
    network: StateSpace, u: np.ndarray, y: np.ndarray, slowest: float
) -> TreeProblem:
    """Free runs from rest, whose first few time constants `slowest` have no weight."""
    is_known = np.isfinite(y).any(axis=2)
    longest = int(np.flatnonzero(is_known.any(axis=0))[-1]) + 1
    settling = int(min(max(3 * slowest, 8), longest // 4))
    counted = -(-min(int(is_known.sum()), 1024) // _STATE_SPACE_LANES)
    starts = spread_starts(is_known[:, settling:], _STATE_SPACE_LANES)
    signals, state = (
        past(u, range(network.input_lags + 1)),
        np.zeros((len(starts[0]), network.states)),
    )
    # Lengths are rounded up, so that similar records share a program.
    fitted = cut(starts, -(-(settling + counted) // 128) * 128, state, signals, y)
    fitted.samples["weights"][:settling] = 0
    space = TreeSpace.of(network.grammar.replace(odds=state_space_odds(network, network.states)))
    return TreeProblem(space, None, network.system(), fitted._replace(steps=settling + counted))


def state_space_odds(network: StateSpace, order: int) -> np.ndarray:
    """s_i sees the first `order` states and h_i the inputs. The other states' trees stay leaves."""
    grammar = network.grammar
    odds, first = np.array(grammar.odds), grammar.first_leaf
    odds[::2, first + order : grammar.constant] = odds[1::2, first : first + network.states] = 0
    odds[2 * order :, : grammar.constant] = 0
    return odds


def lag_seeds(
    network: StateSpace, order: int, slowest: float, count: int, random: np.random.Generator
) -> list[np.ndarray]:
    """Linear lags side by side, with random time constants. States beyond `order` stay at zero."""
    grammar, seeds = network.grammar, []
    room = (network.gains - 2 * network.states) // order + 1
    for _ in range(count):
        poles = np.exp(-1 / np.exp(random.uniform(np.log(0.3), np.log(2 * slowest + 1), order)))
        trees: list[Any] = []
        for pole in np.minimum(poles, 0.995):
            lags = random.integers(network.input_lags + 1, size=network.inputs)
            drives = (network.states + np.arange(network.inputs) + lags * network.inputs).tolist()
            chosen = random.permutation(drives).tolist()[:room]
            terms: Any = [((1 - pole) * random.normal(), drive) for drive in chosen]
            drive = functools.reduce(lambda a, b: ("+", a, b), terms)
            trees += [(np.arctanh(pole / LARGEST_POLE), None), drive]
        c = np.zeros((network.states + 1, network.outputs))
        c[:order] = random.normal(0, 0.5, (order, network.outputs))
        seeds.append(
            grammar.written(*trees, *[(0.0, None)] * (grammar.trees - 2 * order), extras=c)
        )
    return seeds

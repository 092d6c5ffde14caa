"""Pairwise rank tests between the values of one axis."""

import itertools

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from jaxevo.analysis.summary import axes_of, cell_index, until_success
from jaxevo.errors import UsageError, look_up, unknown_name
from jaxevo.sweeps.grid import CASE
from jaxevo.sweeps.variables import NOT_RUN

MOST_TESTS = 100_000
# Cells that differ in one of these have best values that cannot be compared fairly.
_UNEQUAL_TERMS = ("problem", "epochs", "budget")


def compare(results: xr.Dataset, axis: str = "algorithm", on: str | None = None) -> pd.DataFrame:
    """Mann and Whitney's test for each pair of values of `axis`, within each other cell.

    Args:
        results: What `sweep` or `load` returned.
        axis: The setting whose values are compared.
        on: "evaluations" or "epochs" until success, or "best_value". By default evaluations, if
            there is a criterion. Failed runs come last, and so do successes that came after the
            other side's limit. Where both sides have such runs, their best values rank them,
            unless the sides differ in problem or limit. Infeasible runs tie for last.

    Returns:
        A row for each pair. `effect` is Vargha and Delaney's A: the chance that a run of `first`
        beats one of `second`, with a tie as half. `p_holm` is `p` after Holm's correction for all
        rows of the table, and `better` names the winner where that is below 0.05.
    """
    axes = axes_of(results)
    if axis not in axes:
        raise unknown_name("axis", axis, axes)
    on = on or default_quantity(results)
    look_up(
        "quantity",
        on,
        dict.fromkeys(("evaluations", "epochs", "best_value", *{"hypervolume"} & set(results))),
    )
    if "objective" in results.dims and on == "best_value":
        raise UsageError("Choose one objective to compare on: results.isel(objective=0).")
    others = [name for name in axes if name != axis]
    cells, labels = cell_index(results, others), cell_index(results, [axis])
    pairs = list(itertools.combinations(range(len(labels)), 2))
    if not 0 < len(pairs) * len(cells) <= MOST_TESTS:
        raise UsageError(
            f"That makes {len(pairs) * len(cells):,} tests; compare takes 1 to {MOST_TESTS:,}."
        )

    def flat(variable: xr.DataArray) -> np.ndarray:
        return variable.transpose(*others, axis, "run").values.reshape(len(cells), len(labels), -1)

    finished, (losses, limits) = flat(results.epochs_run > NOT_RUN), map(flat, _losses(results, on))
    is_timed = on in ("evaluations", "epochs")
    has_one_value = "hypervolume" in results or "objective" not in results.dims
    tie_breaks = None
    if is_timed and has_one_value:
        tie_breaks = flat(_losses(results, _final_quantity(results))[0])
    rows = []
    for cell, pair in itertools.product(range(len(cells)), pairs):
        horizon = min(limits[cell, i][finished[cell, i]].min(initial=np.inf) for i in pair)
        first, second = (
            np.where(losses[cell, i] > horizon, np.inf, losses[cell, i])[finished[cell, i]]
            for i in pair
        )
        both_fail = np.isinf(first).any() and np.isinf(second).any()
        if tie_breaks is not None and both_fail and _on_equal_terms(results, axis, pair):
            values = np.concatenate([tie_breaks[cell, i][finished[cell, i]] for i in pair])
            ranks = _failures_ranked(np.concatenate([first, second]), values)
            first, second = np.split(ranks, [len(first)])
        rows.append((*(_text(labels[i]) for i in pair), *_test(first, second)))
    table = pd.DataFrame(rows, cells.repeat(len(pairs)), ["first", "second", "effect", "p"])
    table["p_holm"] = _holm(table.p.to_numpy())
    table["better"] = np.where(
        table.p_holm < 0.05, np.where(table.effect > 0.5, table["first"], table["second"]), ""
    )
    return table


def default_quantity(results: xr.Dataset) -> str:
    return "evaluations" if results.has_criterion.all() else _final_quantity(results)


def _final_quantity(results: xr.Dataset) -> str:
    return "hypervolume" if "hypervolume" in results else "best_value"


def _on_equal_terms(results: xr.Dataset, axis: str, pair: tuple[int, int]) -> bool:
    if axis != CASE:
        return axis not in _UNEQUAL_TERMS
    terms = [results[name].values for name in _UNEQUAL_TERMS if name in results[CASE].coords]
    return all(values[pair[0]] == values[pair[1]] for values in terms if values.ndim)


def _failures_ranked(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Ranks by time, in which the runs that never succeeded follow in the order of `values`."""
    return np.where(np.isinf(times), len(times) + stats.rankdata(values), stats.rankdata(times))


def _losses(results: xr.Dataset, on: str) -> tuple[xr.DataArray, xr.DataArray]:
    """What is ranked, lower being better, and the time up to which failed runs looked."""
    if on == "hypervolume":
        return -results.hypervolume.fillna(0), xr.full_like(results.hypervolume, np.inf)
    if on == "best_value":
        losses = (-results.direction * results.best_value).where(
            ~(results.get("violation", 0 * results.best_value) > 0)
        )
        return losses.fillna(np.inf), xr.full_like(losses, np.inf)
    time = until_success(results, on).astype(float)
    # A budget ends runs at slightly different counts; the limit is the furthest that any got.
    limit = time.where(~results.success, -np.inf).max("run").broadcast_like(time)
    return time.where(results.success, np.inf), limit.where(limit > 0, np.inf)


def _test(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    if not (len(first) and len(second)):
        return np.nan, 1.0
    ranks = stats.rankdata(np.concatenate([first, second]))
    if np.ptp(ranks) == 0:
        return 0.5, 1.0
    test = stats.mannwhitneyu(ranks[len(first) :], ranks[: len(first)])
    return test.statistic / (len(first) * len(second)), test.pvalue


def _holm(p: np.ndarray) -> np.ndarray:
    order = np.argsort(p)
    return np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)[
        np.argsort(order)
    ]


def _text(label: object) -> str:
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)

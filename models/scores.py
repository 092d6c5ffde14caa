"""A model's errors, as tables and in words."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from jaxevo.checks import whole_number
from jaxevo.errors import UsageError
from jaxevo.models.data.records import Records

if TYPE_CHECKING:
    from jaxevo.models.model import Model

FREE_RUN = "free run"


def relative_error(estimate: np.ndarray, y: np.ndarray) -> float:
    """The book's J_T: the sum of squared errors over the outputs' (Obuchowicz 2003, 5.32)."""
    return float(np.sum((np.reshape(estimate, np.shape(y)) - y) ** 2) / np.sum(np.square(y)))


def responses(
    model: "Model", data: Records, warmup: int, horizon: int | None = None
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each record, the measured outputs and the model's, with a row for each source row."""
    return [(r.at_rows(r.y), model.dynamics.outputs(r, warmup, horizon)) for r in data.records]


def can_score(data: Records, warmup: int) -> bool:
    known = sum(np.isfinite(r.at_rows(r.y)[warmup:]).sum(axis=0) for r in data.records)
    return bool(np.all(known))


def score(model: "Model", data: Records, horizons: Sequence[int], warmup: int) -> pd.DataFrame:
    def errors(model: "Model", horizon: int | None) -> tuple[np.ndarray, np.ndarray]:
        pairs = responses(model, data, warmup, horizon)
        y, estimate = (np.concatenate([pair[i][warmup:] for pair in pairs]) for i in (0, 1))
        with np.errstate(over="ignore"):
            squares = np.where(np.isnan(y), 0, (estimate - y) ** 2)
        return np.sqrt(squares.sum(axis=0) / np.isfinite(y).sum(axis=0)), np.nanstd(y, axis=0)

    if not can_score(data, whole_number("warmup", warmup, 0)):
        raise UsageError(f"No measured outputs follow the warm-up of {warmup} samples. Shorten it.")
    tables = {}
    for horizon in (None, *horizons):
        rmse, spread = errors(model, horizon)
        with np.errstate(divide="ignore", invalid="ignore"):
            columns = {"rmse": rmse, "fit": 1 - rmse / spread}
            if model.baseline:
                linear = errors(model.baseline, horizon)[0]
                columns |= {"linear_rmse": linear, "linear_fit": 1 - linear / spread}
        kind = FREE_RUN if horizon is None else f"{horizon} step{'s' * (horizon > 1)} ahead"
        tables[kind] = pd.DataFrame(columns, list(model.outputs))
    return pd.concat(tables, names=["kind", "output"])


def front_table(model: "Model") -> pd.DataFrame:
    rows = [
        {
            "family": other.family,
            "structure": other.network.describe(),
            "parameters": other.parameter_count,
            **{f"rmse {name}": e for name, e in zip(other.outputs, _held_out(other), strict=False)},
            "risk": other.validation.risk if other.validation else np.nan,
            "chosen": np.array_equal(other.weights, model.weights),
        }
        for other in model.alternatives or (model,)
    ]
    return pd.DataFrame(rows).rename_axis("point")


def _held_out(model: "Model") -> np.ndarray:
    return model.validation.rmse if model.validation else np.zeros(0)


def description(model: "Model") -> str:
    lines = [
        f"Model of {', '.join(model.outputs)} from {', '.join(model.inputs)}: "
        f"{model.network.describe()}; {model.parameter_count:,} parameters."
    ]
    if model.sample_time:
        lines.append(f"Sample time: {model.sample_time:g}.")
    if delays := [f"{name} {delay}" for name, delay in model.delays.items() if delay]:
        lines.append(f"Dead time in samples: {', '.join(delays)}.")
    if (validation := model.validation) and model.baseline:
        lines.append(
            f"Free-run RMSE on {validation.held_out:,} held-out samples of {validation.samples:,}:"
        )
        both = zip(model.outputs, validation.rmse, _held_out(model.baseline), strict=True)
        lines += [
            f"  {name}: {ours:.4g} (linear model: {linear:.4g})" for name, ours, linear in both
        ]
        refit = (
            "" if model.produced_by.get("interrupted") else ", and it was then fitted to them too"
        )
        lines.append(f"Those samples chose the model{refit}. New data may score worse.")
    return "\n".join(lines)

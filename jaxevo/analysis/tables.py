"""Summaries as text."""

import numpy as np
import pandas as pd

_INTERVALS = {
    "success_rate": ("success", "success", ".1%"),
    "mean_epochs": ("mean epochs", "epochs", ".1f"),
    "median_epochs": ("median epochs", "median", ".0f"),
    "mean_evaluations": ("mean evaluations", "evaluations", ",.0f"),
    "expected_evaluations": ("expected evaluations", "expected", ",.0f"),
}


def readable(summary: pd.DataFrame, brief: bool = False) -> pd.DataFrame:
    """A summary as text, with each interval in brackets after its value.

    If `brief`, only the success rate, the mean time and the measures keep their intervals.
    """
    has_criterion = "success_rate" in summary
    columns = {
        str(name): summary.index.get_level_values(name).map(str)
        for name in summary.index.names
        if name is not None
    }
    for name in map(str, summary.columns):
        stem = name.removeprefix("mean_")
        title, stem, form = _INTERVALS.get(name, (name.replace("_", " "), stem, ".5g"))
        if name in ("runs", "infeasible", "never_finite"):
            columns[title] = [f"{count:,}" for count in summary[name]]
        elif f"{stem}_low" in summary and not (brief and stem == "expected"):
            is_bare = brief and has_criterion and stem in ("median", "best")
            rows = summary[[name, f"{stem}_low", f"{stem}_high"]].to_numpy(float)
            columns[title] = [_with_interval(row, form, is_bare) for row in rows]
    return pd.DataFrame({title: list(column) for title, column in columns.items()})


def _with_interval(row: np.ndarray, form: str, is_bare: bool) -> str:
    value, low, high = row
    if not np.isfinite(value):
        return "-"
    return f"{value:{form}}" + (
        "" if is_bare or np.isnan(low) else f" [{low:{form}}, {high:{form}}]"
    )


def with_labels(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with its cells' labels as columns."""
    return table.reset_index(drop=table.index.names == [None])

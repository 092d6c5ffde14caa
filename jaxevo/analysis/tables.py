"""Tables for people and for other programs."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxevo.errors import look_up

# A spreadsheet would run text that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_INTERVALS = {
    "success_rate": ("success", "success", ".1%"),
    "mean_epochs": ("mean epochs", "epochs", ".1f"),
    "median_epochs": ("median epochs", "median", ".0f"),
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


def export(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Writes a table of `summarize` or `compare` to a .csv or a .tex file."""
    file = Path(path).expanduser()
    write = look_up("table format", file.suffix.lower(), {".csv": _as_csv, ".tex": _as_latex})
    file.write_text(write(table), encoding="utf-8")


def as_csv(table: pd.DataFrame) -> str:
    """The columns of `table`, with text that a spreadsheet will not run."""

    def inert(value: Any) -> Any:
        is_formula = isinstance(value, str) and value.startswith(_FORMULA_STARTS)
        return f"'{value}" if is_formula else value

    shown = table.apply(lambda column: column if column.dtype.kind in "biuf" else column.map(inert))
    return shown.rename(columns=inert).to_csv(index=False, lineterminator="\n")


def _as_csv(table: pd.DataFrame) -> str:
    return as_csv(with_labels(table))


def _as_latex(table: pd.DataFrame) -> str:
    shown = readable(table) if "runs" in table else with_labels(table)
    shown = shown.map(lambda value: f"{value:.3g}" if isinstance(value, float) else str(value))
    style = shown.style.hide().format(escape="latex").format_index(escape="latex", axis="columns")
    # After \\, a bracket would be read as the row's spacing.
    return style.to_latex(hrules=True, column_format="r" * shown.shape[1]).replace("\n[", "\n{}[")

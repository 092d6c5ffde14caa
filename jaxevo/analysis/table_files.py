"""Tables as files, in the format that the name's ending says."""

import io
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from jaxevo.analysis.tables import readable, with_labels
from jaxevo.errors import UsageError
from jaxevo.files import FilePath, Output

# A spreadsheet would run text that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_MOST_SHEET_ROWS = 2**20 - 1


def export(table: pd.DataFrame, path: FilePath, overwrite: bool = False) -> None:
    """Writes a table of `summarize` or `compare` to a file.

    Args:
        table: The table. Its cells' labels become columns.
        path: A .csv, .tsv, .xlsx, .parquet or .tex file.
        overwrite: Whether to replace a file that is not an unedited output of this function.
    """
    write_results(table, Output(path, overwrite, RESULT_FORMATS, kind="export"))


def write_results(table: pd.DataFrame, output: Output) -> None:
    """Writes `table` with its cells' labels, in one of `RESULT_FORMATS`."""
    if output.suffix == ".tex":
        output.write(_as_latex(table))
    else:
        write_table(with_labels(table), output)


def write_table(table: pd.DataFrame, output: Output) -> None:
    """Writes the columns of `table`, in one of `TABLE_FORMATS`."""
    output.check_format()
    output.write(TABLE_FORMATS[output.suffix](table))


def _as_delimited(table: pd.DataFrame, separator: str) -> bytes:
    def inert(value: Any) -> Any:
        is_formula = isinstance(value, str) and value.startswith(_FORMULA_STARTS)
        return f"'{value}" if is_formula else value

    shown = table.apply(lambda column: column if column.dtype.kind in "biuf" else column.map(inert))
    text = shown.rename(columns=inert).to_csv(sep=separator, index=False, lineterminator="\n")
    return text.encode()


def _as_workbook(table: pd.DataFrame) -> bytes:
    from openpyxl.cell.cell import TYPE_FORMULA, TYPE_STRING
    from openpyxl.utils.exceptions import IllegalCharacterError

    if len(table) > _MOST_SHEET_ROWS:
        raise UsageError(
            f"A sheet holds {_MOST_SHEET_ROWS:,} rows, not {len(table):,}. Use .parquet or .csv."
        )
    content = io.BytesIO()
    try:
        with pd.ExcelWriter(content, engine="openpyxl") as workbook:
            table.to_excel(workbook, index=False)
            for row in workbook.book.active.iter_rows():
                for cell in row:
                    if cell.data_type == TYPE_FORMULA:
                        cell.data_type = TYPE_STRING
    except IllegalCharacterError as error:
        raise UsageError(f"{error} Use .parquet or .csv.") from error
    return content.getvalue()


def _as_parquet(table: pd.DataFrame) -> bytes:
    # A column has one type there, and an axis may mix numbers with names.
    mixed = [name for name in table if pd.api.types.infer_dtype(table[name]).startswith("mixed")]
    return table.astype(dict.fromkeys(mixed, str)).to_parquet(index=False)


def _as_latex(table: pd.DataFrame) -> bytes:
    shown = readable(table) if "runs" in table else with_labels(table)
    shown = shown.map(lambda value: f"{value:.3g}" if isinstance(value, float) else str(value))
    style = shown.style.hide().format(escape="latex").format_index(escape="latex", axis="columns")
    text = style.to_latex(hrules=True, column_format="r" * shown.shape[1])
    # After \\, a bracket would be read as the row's spacing.
    return text.replace("\n[", "\n{}[").encode()


TABLE_FORMATS: dict[str, Callable[[pd.DataFrame], bytes]] = {
    **dict.fromkeys((".csv", ".txt", ".dat", ""), partial(_as_delimited, separator=",")),
    ".tsv": partial(_as_delimited, separator="\t"),
    ".xlsx": _as_workbook,
    ".parquet": _as_parquet,
}
RESULT_FORMATS = (*TABLE_FORMATS, ".tex")

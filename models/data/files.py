"""Reading a log, whatever program saved it, into a table."""

import io
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxevo.errors import UsageError, look_up
from jaxevo.models.data.grids import HEAD_ROWS, table_in
from jaxevo.models.data.numbers import DECIMAL_MARKS

LARGEST_FILE = 2 * 10**9
_SNIFFED_LINES, _DELIMITERS = 40, [",", ";", "\t", "|", " "]


def read_table(
    path: str | os.PathLike[str],
    wanted: Sequence[Any] = (),
    decimal: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """A CSV, whitespace, Parquet, Excel or MAT file as a table, indexed by line number.

    Titles, a row of units and empty rows are left out. Without a header the columns are numbered
    from 1.

    Args:
        path: The file. Its suffix gives the format, and an unknown one means text.
        wanted: Names of columns, which help to find the header and the sheet.
        decimal: "." or ",", for a file whose numbers could be read either way.
        sheet: The name of a workbook's sheet.
    """
    file = Path(path).expanduser()
    if decimal is not None:
        look_up("decimal mark", decimal, DECIMAL_MARKS)
    if not file.is_file():
        raise UsageError(f"There is no file {file}.")
    if file.stat().st_size > LARGEST_FILE:
        raise UsageError(f"{file} is larger than the limit of {LARGEST_FILE // 10**9} GB.")
    read = _READERS.get(file.suffix.lower(), _text)
    try:
        table = read(file, wanted=wanted, decimal=decimal, sheet=sheet)
    except UsageError as error:
        raise UsageError(f"{file}: {error}") from None
    except Exception as error:  # each library has errors of its own for a damaged file
        raise UsageError(f"{file} cannot be read: {str(error).strip()}") from error
    table.attrs["source"] = str(file)
    return table


def _text(file: Path, wanted: Sequence[Any], decimal: str | None, **_: Any) -> pd.DataFrame:
    import charset_normalizer
    import clevercsv

    decoded = charset_normalizer.from_path(file).best()
    if decoded is None:
        raise UsageError("it is not text. Parquet, Excel and MAT files need their usual suffix.")
    text = io.TextIOWrapper(io.BytesIO(str(decoded).encode()), "utf-8")
    head = [line for _, line in zip(range(HEAD_ROWS + _SNIFFED_LINES), text, strict=False)]
    # Titles and comments would mislead the sniffer, so it sees later lines.
    sample = [line.strip(" ") for line in head if line.strip()][-_SNIFFED_LINES:]
    if not sample:
        raise UsageError("it is empty.")
    dialect = clevercsv.Sniffer().sniff("".join(sample), _DELIMITERS)
    delimiter = (dialect and dialect.delimiter) or " "
    width = max(len(line.split(None if delimiter == " " else delimiter)) for line in head)
    text.seek(0)
    grid = pd.read_csv(
        text,
        sep=r"\s+" if delimiter == " " else delimiter,
        header=None,
        names=range(width + 1),
        index_col=False,
        dtype="string[pyarrow]",
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    return table_in(grid, wanted, decimal, delimiter)


def _workbook(
    file: Path, wanted: Sequence[Any], decimal: str | None, sheet: str | None
) -> pd.DataFrame:
    grids = pd.read_excel(file, None, header=None, dtype=str, na_filter=False, engine="calamine")
    if sheet is not None:
        grids = {sheet: look_up("sheet", sheet, grids)}
    tables, failure = {}, UsageError("it has no sheet.")
    for name, grid in grids.items():
        try:
            tables[name] = table_in(grid.astype("string[pyarrow]"), wanted, decimal)
        except UsageError as error:
            failure = error
    if not tables:
        raise failure
    asked = {str(name).casefold() for name in wanted}
    fitting = [name for name, t in tables.items() if asked <= {str(c).casefold() for c in t}]
    if len(fitting) > 1:
        raise UsageError(f"the sheets {', '.join(fitting)} all fit. Choose one with sheet=.")
    return tables[(fitting or list(tables))[0]]


def _parquet(file: Path, **_: Any) -> pd.DataFrame:
    table = pd.read_parquet(file)
    is_labelled = table.index.name is not None or table.index.dtype.kind in "Mm"
    return _numbered(table.reset_index(drop=not is_labelled))


def _matlab(file: Path, **_: Any) -> pd.DataFrame:
    from scipy.io import loadmat

    try:
        variables = loadmat(file, simplify_cells=True)
    except NotImplementedError:
        raise UsageError("MAT files of version 7.3 are not read. Save it with -v7.") from None
    columns = dict(_columns_of(variables, ""))
    if not columns:
        raise UsageError("it holds no numeric vector or matrix.")
    return _numbered(pd.DataFrame(columns))


def _columns_of(struct: dict[str, Any], prefix: str) -> Iterator[tuple[str, pd.Series]]:
    """Vectors by their names, the columns of a matrix `u` as u1, u2, ..., and fields as `s.u`."""
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _columns_of(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.ndim == 1:
            yield prefix + name, pd.Series(value)
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.ndim == 2:
            for i, column in enumerate(value.T if len(value) >= value.shape[1] else value, 1):
                yield f"{prefix}{name}{i}", pd.Series(column)


def _numbered(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))


_READERS: dict[str, Callable[..., pd.DataFrame]] = {
    **{suffix: _workbook for suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")},  # noqa: C420
    ".parquet": _parquet,
    ".pq": _parquet,
    ".mat": _matlab,
}

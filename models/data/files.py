"""Reading a log, whatever program saved it, into a table."""

import bz2
import gzip
import io
import lzma
import os
import warnings
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path, PurePath
from typing import IO, Any

import pandas as pd

from jaxevo.errors import UsageError, look_up
from jaxevo.models.data import columns, text
from jaxevo.models.data.grids import table_in
from jaxevo.models.data.matlab import read_mat
from jaxevo.models.data.numbers import DECIMAL_MARKS
from jaxevo.models.data.tags import with_tags_as_columns

LARGEST_FILE = 2 * 10**9
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def read_table(
    path: str | os.PathLike[str],
    wanted: Sequence[Any] = (),
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """A CSV, whitespace, Parquet, Excel or MAT file as a table, indexed by line number.

    Titles, a row of units, empty rows and totals are left out. Without a header the columns are
    numbered from 1. A row for each tag and time becomes a column for each tag.

    Args:
        path: The file. Its suffix gives the format, and an unknown one means text. It may be
            compressed as .gz, .bz2, .xz or .zip.
        wanted: Names of columns, which help to find the header, the sheet and the variables.
            Two or more tags among them give the rows, unless `...` is there for all the others.
        decimal: "." or ",", for a file whose numbers could be read either way.
        sheet: The name of a workbook's sheet.
        encoding: That of a text file, such as "cp1251". By default UTF-8, UTF-16 or Windows-1252.
    """
    file = Path(path).expanduser()
    if decimal is not None:
        look_up("decimal mark", decimal, DECIMAL_MARKS)
    if not file.is_file():
        raise UsageError(f"There is no file {file}.")
    if file.stat().st_size > LARGEST_FILE:
        raise UsageError(f"{file} is larger than the limit of {LARGEST_FILE // 10**9} GB.")
    try:
        table = _read(file, wanted, decimal, sheet, encoding)
    except UsageError as error:
        raise UsageError(f"{file}: {error}") from None
    except Exception as error:  # each library has errors of its own for a damaged file
        raise UsageError(f"{file} cannot be read: {str(error).strip()}") from error
    table.attrs["source"] = str(file)
    return with_tags_as_columns(table, wanted)


def _read(
    file: Path, wanted: Sequence[Any], decimal: str | None, sheet: str | None, encoding: str | None
) -> pd.DataFrame:
    content, suffix = _unpacked(file)
    if suffix in _WORKBOOKS:
        return _workbook(io.BytesIO(content), wanted, decimal, sheet)
    if suffix in (".parquet", ".pq"):
        table = pd.read_parquet(io.BytesIO(content))
        is_labelled = any(table.index.names) or table.index.dtype.kind in "Mm"
        return _numbered(table.reset_index(drop=not is_labelled))
    if suffix == ".mat":
        return _numbered(read_mat(io.BytesIO(content), columns.named(wanted)))
    content = text.without_rules(text.in_utf_8(content, encoding))
    grid, delimiter = text.grid_of(content)
    is_cut_off = text.is_cut_off(content, delimiter)
    del content
    table = table_in(grid, columns.named(wanted), decimal, delimiter)
    if is_cut_off and len(table) > 1 and table.index[-1] == len(grid):
        note = f"{file}, line {len(grid)}: the last line is cut off, and was left out."
        warnings.warn(note, columns.DataWarning, stacklevel=3)
        return table.iloc[:-1]
    return table


def _unpacked(file: Path) -> tuple[bytes, str]:
    """The content, and the suffix that gives its format."""
    suffix = file.suffix.lower()
    if suffix == ".zip":
        with zipfile.ZipFile(file) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/")]
            names = [name for name in names if not name.startswith("__MACOSX/")]
            if len(names) != 1:
                raise UsageError(f"it holds {len(names)} files, not one. Unpack it.")
            return _within_limit(archive.open(names[0])), PurePath(names[0]).suffix.lower()
    if suffix in _COMPRESSED:
        return _within_limit(_COMPRESSED[suffix](file)), PurePath(file.stem).suffix.lower()
    return file.read_bytes(), suffix


def _within_limit(packed: IO[bytes]) -> bytes:
    content = io.BytesIO()
    with packed:
        while block := packed.read(2**24):
            content.write(block)
            if content.tell() > LARGEST_FILE:
                raise UsageError(
                    f"it unpacks to more than the limit of {LARGEST_FILE // 10**9} GB."
                )
    return content.getvalue()


def _workbook(
    file: IO[bytes], wanted: Sequence[Any], decimal: str | None, sheet: str | None
) -> pd.DataFrame:
    grids = pd.read_excel(file, None, header=None, dtype=str, na_filter=False, engine="calamine")
    if sheet is not None:
        grids = {sheet: look_up("sheet", sheet, grids)}
    tables, failure = {}, UsageError("it has no sheet.")
    for name, grid in grids.items():
        try:
            table = table_in(grid.astype("string[pyarrow]"), columns.named(wanted), decimal)
            tables[name] = with_tags_as_columns(table, wanted)
        except UsageError as error:
            failure = error
    if not tables:
        raise failure
    found = {
        name: sum(columns.has_columns(table, [column]) for column in columns.named(wanted))
        for name, table in tables.items()
    }
    fitting = [name for name in tables if found[name] == max(found.values())]
    if len(fitting) > 1:
        raise UsageError(
            f"the sheets {', '.join(fitting)} fit equally well. Choose one with sheet= or --sheet."
        )
    return tables[fitting[0]]


def _numbered(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))

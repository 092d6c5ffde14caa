"""Options and destinations that the commands for models and detectors share."""

import csv
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from jaxevo.analysis.tables import as_csv
from jaxevo.errors import UsageError
from jaxevo.files import refuse_existing, write_new


def names_in(text: str) -> list[str]:
    """Split as a line of CSV is, so that a quoted name may hold a comma."""
    return [name.strip() for name in next(csv.reader([text]), []) if name.strip()]


def time_in(option: str | None) -> Any:
    return False if option and option.lower() == "none" else option


def check_destination(out: Path, sources: Sequence[Path | None], overwrite: bool) -> None:
    """Before the work, so that none of it is lost."""
    if out.exists() and any(s and s.exists() and out.samefile(s) for s in sources):
        raise UsageError(f"{out} is being read, so it cannot be written. Choose another name.")
    if out.is_dir():
        raise UsageError(f"{out} is a folder, where a file must be named.")
    if not overwrite:
        refuse_existing(out)
    out.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(out.parent, os.W_OK):
        raise UsageError(f"The folder of {out} cannot be written to.")


def table_writer(
    out: Path, columns: Sequence[str], sources: Sequence[Path], overwrite: bool
) -> Callable[[Any], None]:
    """What writes the rows later. It replaces a file with just these columns: an earlier result."""
    header = as_csv(pd.DataFrame(columns=list(columns))).encode()
    if out.is_file():
        with out.open("rb") as file:
            overwrite = overwrite or file.read(len(header)) == header
    check_destination(out, sources, overwrite)
    return lambda rows: write_new(
        out, as_csv(pd.DataFrame(rows, columns=list(columns))).encode(), overwrite
    )

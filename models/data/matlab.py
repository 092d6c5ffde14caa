"""A MAT file's variables as a table."""

import warnings
from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np
import pandas as pd

from jaxevo.errors import UsageError
from jaxevo.models.data import columns
from jaxevo.models.data.clocks import is_named_as_time


def read_mat(file: IO[bytes], wanted: Sequence[Any]) -> pd.DataFrame:
    """The variables as long as the `wanted` ones, or else as the time; or else all, padded."""
    from scipy.io import loadmat

    try:
        variables = list(_columns_of(loadmat(file, simplify_cells=True), ""))
    except NotImplementedError:
        raise UsageError("MAT files of version 7.3 are not read. Save it with -v7.") from None
    if not variables:
        raise UsageError("it holds no numeric vector or matrix.")
    asked = {columns.name_and_unit(str(name))[0] for name in wanted}
    chosen = [column for column in variables if column.name.casefold() in asked]
    if len({len(column) for column in chosen}) > 1:
        lengths = ", ".join(f"{column.name} has {len(column):,}" for column in chosen)
        raise UsageError(f"the signals differ in their number of samples: {lengths}.")
    times = [column for column in variables if is_named_as_time(column.name.rpartition(".")[2])]
    if len(lengths_kept := {len(column) for column in chosen or times}) == 1:
        left_out = [column.name for column in variables if len(column) not in lengths_kept]
        variables = [column for column in variables if len(column) in lengths_kept]
        if left_out and not chosen:
            text = f"These variables are not as long as the time, and were left out: {left_out}."
            warnings.warn(text, columns.DataWarning, stacklevel=2)
    return pd.concat(variables, axis=1)


def _columns_of(struct: dict[str, Any], prefix: str) -> Iterator[pd.Series]:
    """Vectors by their names, the columns of a matrix `u` as u1, u2, ..., and fields as `s.u`."""
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _columns_of(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.size:
            if value.ndim == 1:
                yield pd.Series(value, name=prefix + name)
            elif value.ndim == 2:
                for i, column in enumerate(value.T if len(value) >= value.shape[1] else value, 1):
                    yield pd.Series(column, name=f"{prefix}{name}{i}")

"""A MAT file's variables as a table."""

import warnings
from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np
import pandas as pd

from jaxevo.errors import UsageError
from jaxevo.models.data import columns
from jaxevo.models.data.clocks import is_named_as_time
from jaxevo.models.data.stamps import looks_like_stamp

_DATE_VECTOR = ["year", "month", "day", "hour", "minute", "second"]


def read_mat(file: IO[bytes], wanted: Sequence[Any]) -> pd.DataFrame:
    """The variables as long as the `wanted` ones, or else as the time; or else all, padded."""
    from scipy.io import loadmat

    try:
        variables = list(_columns_of(loadmat(file, simplify_cells=True), ""))
    except NotImplementedError:
        raise UsageError("MAT files of version 7.3 are not read. Save it with -v7.") from None
    asked = {columns.name_and_unit(str(name))[0] for name in wanted}
    chosen = [column for column in variables if column.name.casefold() in asked]
    for column in chosen:
        if column.dtype.kind == "c":
            raise UsageError(f"{column.name} is complex. Save its real part or its magnitude.")
    variables = [column for column in variables if column.dtype.kind != "c"]
    if not variables:
        raise UsageError("it holds no real vector or matrix.")
    if len({len(column) for column in chosen}) > 1:
        lengths = ", ".join(f"{column.name} has {len(column):,}" for column in chosen)
        raise UsageError(f"the signals differ in their number of samples: {lengths}.")
    times = [column for column in variables if _is_time(column)]
    if chosen:
        foreign = _times_of_others(times, chosen, {column.name for column in variables})
        variables = [column for column in variables if column.name not in foreign]
        times = [column for column in times if column.name not in foreign]
    if len(lengths_kept := {len(column) for column in chosen or times}) == 1:
        left_out = [column.name for column in variables if len(column) not in lengths_kept]
        variables = [column for column in variables if len(column) in lengths_kept]
        if left_out and not chosen:
            text = f"These variables are not as long as the time, and were left out: {left_out}."
            warnings.warn(text, columns.DataWarning, stacklevel=2)
        elif times and all(time.name in left_out for time in times):
            text = f"The time {times[0].name} is not as long as the signals, and was left out."
            warnings.warn(text, columns.DataWarning, stacklevel=2)
    return pd.concat(variables, axis=1)


def _is_time(column: pd.Series) -> bool:
    return column.dtype.kind not in "biuf" or is_named_as_time(_struct_and_field(column)[1])


def _struct_and_field(column: pd.Series) -> tuple[str, str]:
    """The struct as a prefix, such as `run.`; empty for a plain variable."""
    struct, dot, field = str(column.name).rpartition(".")
    return struct + dot, field


def _times_of_others(times: list[pd.Series], chosen: list[pd.Series], names: set[Any]) -> set[Any]:
    """A signal's time is in the innermost struct around it that has one."""
    structs = {_struct_and_field(time)[0] for time in times}
    around = [[s for s in structs if str(signal.name).startswith(s)] for signal in chosen]
    own = {max(enclosing, key=len) for enclosing in around if enclosing}
    if not own:  # Then any struct may hold it but another run's, which has the same fields.
        fields = [_struct_and_field(signal)[1] for signal in chosen]
        own = {struct for struct in structs if not any(struct + f in names for f in fields)}
    others = {time.name for time in times if _struct_and_field(time)[0] not in own}
    return others - {signal.name for signal in chosen}


def _columns_of(struct: dict[str, Any], prefix: str) -> Iterator[pd.Series]:
    """Vectors by their names, the columns of a matrix `u` as u1, u2, ..., and fields as `s.u`."""
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _columns_of(value, f"{prefix}{name}.")
        elif not isinstance(value, np.ndarray) or not value.size:
            continue
        elif (stamps := _stamps_in(value)) is not None:
            yield stamps.rename(prefix + name)
        elif value.dtype.kind in "biufc" and value.ndim == 1:
            yield pd.Series(value, name=prefix + name)
        elif value.dtype.kind in "biufc" and value.ndim == 2:
            for i, column in enumerate(value.T if len(value) >= value.shape[1] else value, 1):
                yield pd.Series(column, name=f"{prefix}{name}{i}")


def _stamps_in(value: np.ndarray) -> pd.Series | None:
    """Those of a character matrix, a cell array of text or a matrix of date vectors."""
    if value.dtype.kind in "UO" and value.ndim == 1:
        is_stamp = isinstance(value[0], str) and looks_like_stamp(value[0])
        return pd.Series(value).astype(str) if is_stamp else None
    if value.dtype.kind not in "iuf" or value.shape[1:] != (len(_DATE_VECTOR),):
        return None
    if not np.all((value >= [1900, 1, 1, 0, 0, 0]) & (value <= [2200, 12, 31, 24, 60, 60])):
        return None
    return pd.to_datetime(pd.DataFrame(value.astype(float), columns=_DATE_VECTOR), errors="coerce")

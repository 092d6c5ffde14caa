"""Whatever a user passes as data, as named and evenly sampled records."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from jaxevo.checks import real_number
from jaxevo.errors import UsageError
from jaxevo.models.data import columns
from jaxevo.models.data.columns import DataWarning as DataWarning
from jaxevo.models.data.files import read_table
from jaxevo.models.data.flags import clear_placeholders
from jaxevo.models.data.numbers import place
from jaxevo.models.data.samples import LogReader
from jaxevo.models.data.tags import with_tags_as_columns
from jaxevo.models.data.timing import Record, evenly_sampled

MOST_SAMPLES = 20_000_000


@dataclass
class Records:
    """Separate experiments on one plant.

    Attributes:
        inputs: The inputs' names.
        outputs: The outputs' names.
        sample_time: In seconds for dates, else in the time column's unit. None if unknown.
        notes: What was repaired on the way.
    """

    inputs: list[str]
    outputs: list[str]
    records: list[Record] = field(default_factory=list)
    sample_time: float | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.sample_time is not None:
            self.sample_time = real_number("sample_time", self.sample_time, 1e-300)

    def note(self, text: str) -> None:
        self.notes.append(text)
        warnings.warn(text, DataWarning, stacklevel=2)

    def add(self, table: pd.DataFrame, inputs: list[int], outputs: list[int], time: Any) -> None:
        """Takes the records in `table`, given its signals' positions. Outputs may be absent."""
        source = columns.source_of(table)
        if not len(table):
            raise UsageError(f"{source} has no rows.")
        if len(table) + sum(map(len, self.records)) > MOST_SAMPLES:
            raise UsageError(f"{source} takes the data past the limit of {MOST_SAMPLES:,} samples.")
        samples = LogReader(time, self.sample_time, self.note).read(table, inputs, outputs)
        clear_placeholders(samples.values, self.inputs + self.outputs, source, self.note)
        u, y = map(np.ascontiguousarray, np.hsplit(samples.values, [len(inputs)]))
        y = y if outputs else np.full((len(table), len(self.outputs)), np.nan)
        for name, column in zip(self.inputs, u.T, strict=True):
            if (is_missing := np.isnan(column)).all():
                raise UsageError(f"{source}: the input {name} has no values.")
            if is_missing.any():
                self.note(
                    f"{place(table, samples.rows[is_missing].min(), source)}: the first of "
                    f"{is_missing.sum():,} missing values in column {name}. Short gaps were "
                    "interpolated, and long ones left out."
                )
        self.records += evenly_sampled(
            samples, u, y, lambda row: place(table, row, source), self.note
        )
        self.sample_time = self.sample_time or samples.sample_time


def read_records(
    data: Any,
    inputs: Any,
    outputs: Any,
    *,
    time: Any = None,
    sample_time: float | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Records:
    """Records from a file or a DataFrame, or from a list of them with one for each experiment.

    Args:
        data: Paths or DataFrames.
        inputs: Column names, in any letter case; or column numbers, from 1.
        outputs: Likewise.
        time: The column of time stamps, or False to take the rows as evenly spaced. By default it
            is found by what it holds, among the columns that are no inputs or outputs.
        sample_time: The time between rows, where no column gives it.
        decimal: See `read_table`.
        sheet: See `read_table`.
        encoding: See `read_table`.
    """
    inputs, outputs, records = columns.listed(inputs), columns.listed(outputs), None
    for item in data if isinstance(data, list | tuple) else [data]:
        table = as_table(item, inputs + outputs, decimal=decimal, sheet=sheet, encoding=encoding)
        chosen = [[columns.position(table, name) for name in names] for names in (inputs, outputs)]
        if len({*chosen[0], *chosen[1]}) < len(inputs) + len(outputs):
            raise UsageError(
                f"A column is named twice among the inputs {inputs} and outputs {outputs}."
            )
        names = [[str(table.columns[i]).strip() for i in positions] for positions in chosen]
        records = records or Records(names[0], names[1], sample_time=sample_time)
        records.add(table, chosen[0], chosen[1], time)
    if records is None:
        raise UsageError("The list of experiments is empty.")
    return records


def as_table(data: Any, wanted: Sequence[Any] = (), **reading: Any) -> pd.DataFrame:
    """From a file, a DataFrame, a dict of columns or an array. `reading` is for `read_table`."""
    if isinstance(data, str | os.PathLike):
        return read_table(data, wanted, **reading)
    if isinstance(data, pd.DataFrame):
        return with_tags_as_columns(data, wanted)
    if isinstance(data, dict):
        return with_tags_as_columns(pd.DataFrame(data), wanted)
    table = as_signals(data, "data")
    return table.set_axis(range(1, table.shape[1] + 1), axis=1)


def paired(
    u: Any, y: Any, sample_time: float | None = None, time: Any = None, into: Records | None = None
) -> Records:
    """Records from separate inputs and outputs: arrays, Series or DataFrames, or lists of them.

    The names are those of `into`, to which they are added, or else the first experiment's.
    """
    all_u, all_y, records = experiments(u), experiments(y), into
    if len(all_u) != len(all_y):
        raise UsageError(f"u holds {len(all_u):,} experiments and y holds {len(all_y):,}.")
    for number, (one_u, one_y) in enumerate(zip(all_u, all_y, strict=True), 1):
        inputs, outputs = as_signals(one_u, "u"), as_signals(one_y, "y")
        source = f"Experiment {number}" if len(all_u) > 1 else "The data"
        if len(inputs) != len(outputs):
            raise UsageError(
                f"{source}: u has the shape {inputs.shape} and y {outputs.shape}. "
                "Both need a row for each sample."
            )
        names = [[str(name) for name in part] for part in (inputs, outputs)]
        records = records or Records(names[0], names[1], sample_time=sample_time)
        outputs = outputs.iloc[:, positions_of(outputs, records.outputs)]
        if _are_timed(inputs, outputs) and not inputs.index.equals(outputs.index):
            outputs = at_times_of(inputs, outputs)
            if not inputs.index.equals(outputs.index):
                records.note(
                    f"{source}: u and y have different time stamps, and were paired by row."
                )
        table = pd.concat([inputs, outputs.set_axis(inputs.index)], axis=1)
        table.attrs["source"] = inputs.attrs.get("source", source)
        table.attrs["decimal"] = inputs.attrs.get("decimal")
        last = list(range(inputs.shape[1], table.shape[1]))
        records.add(table, positions_of(inputs, records.inputs), last, time)
    assert records is not None
    return records


def at_times_of(inputs: pd.DataFrame, outputs: pd.DataFrame) -> pd.DataFrame:
    """Outputs with time stamps in the rows of the inputs, if those have all of these stamps."""
    is_matched = (
        _are_timed(inputs, outputs)
        and inputs.index.is_unique
        and outputs.index.is_unique
        and outputs.index.isin(inputs.index).all()
    )
    return outputs.reindex(inputs.index) if is_matched else outputs


def _are_timed(*tables: pd.DataFrame) -> bool:
    return all(table.index.dtype.kind in "Mm" for table in tables)


def experiments(signals: Any) -> list[Any]:
    """A list of arrays or tables holds one for each experiment. A list of lists holds rows."""
    if isinstance(signals, list | tuple) and len(signals):
        holds_arrays = hasattr(signals[0], "shape") and np.ndim(signals[0]) > 0
        holds_lists = isinstance(signals[0], list | tuple)
        if holds_arrays or (holds_lists and np.ndim(signals[0]) > 1):
            return list(signals)
        if holds_lists and len({np.size(row) for row in signals}) > 1:
            return list(signals)
    elif getattr(signals, "ndim", 0) == 3:
        return list(signals)
    return [signals]


def as_signals(values: Any, letter: str) -> pd.DataFrame:
    """One experiment's signals as a table. Unnamed ones are called u, or u1, u2, ..."""
    if isinstance(values, pd.Series):
        values = values.to_frame(letter if values.name is None else values.name)
    if isinstance(values, pd.DataFrame):
        return values
    array = np.asarray(values)
    if array.ndim not in (1, 2) or array.dtype.kind == "c" or not array.size:
        raise UsageError(
            f"{letter} must hold real numbers, a sample in each row, not {array.dtype} of shape "
            f"{array.shape}."
        )
    array = array.reshape(len(array), -1)
    table = pd.DataFrame(array, columns=default_names(letter, array.shape[1]))
    table.attrs["unnamed"] = True
    return table


def default_names(letter: str, count: int) -> list[str]:
    return [letter] if count == 1 else [f"{letter}{i}" for i in range(1, count + 1)]


def positions_of(table: pd.DataFrame, names: list[str]) -> list[int]:
    """Where the signals `names` are. They go in order only where one side has no names."""
    in_order, fits = list(range(len(names))), table.shape[1] == len(names)
    if table.attrs.get("unnamed") and not fits:
        raise UsageError(
            f"Expected a column for each of {', '.join(names)}, not the shape {table.shape}."
        )
    if table.attrs.get("unnamed") or [str(name) for name in table] == names:
        return in_order
    is_unnamed = any(names == default_names(letter, len(names)) for letter in "uy")
    if fits and (is_unnamed or len(names) == 1) and not columns.has_columns(table, names):
        return in_order
    return [columns.position(table, name) for name in names]

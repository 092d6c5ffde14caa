"""Tables as a detector reads them: a sample in each row, and nothing taken from later rows."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxevo.errors import UsageError
from jaxevo.models.data import columns
from jaxevo.models.data.clocks import find_clock
from jaxevo.models.data.flags import clear_placeholders, coded_qualities
from jaxevo.models.data.numbers import holds_numbers
from jaxevo.models.data.records import MOST_SAMPLES, DataWarning, as_signals, as_table, experiments
from jaxevo.models.data.samples import LogReader, Samples
from jaxevo.models.data.spacing import JITTER, follows_gap

MOST_SIGNALS, FEWEST_SAMPLES = 500, 100


class Log(NamedTuple):
    """The inputs and then the outputs, and the rows that follow a break in time."""

    values: np.ndarray
    is_first: np.ndarray

    @classmethod
    def spaced(
        cls, values: np.ndarray, steps: np.ndarray, is_first: bool
    ) -> tuple["Log", np.ndarray]:
        """With an empty row for each skipped sample. Also where each of the given rows went."""
        is_gap = follows_gap(steps)
        lengths = np.where(is_gap, 1, np.maximum(np.floor(steps + JITTER), 1))
        places = np.cumsum(lengths, dtype=int) - 1
        if len(places) and places[-1] >= len(places):
            padded = np.full((places[-1] + 1, values.shape[1]), np.nan)
            padded[places] = values
            values = padded
        firsts = np.zeros(len(values), bool)
        firsts[places[is_gap]] = True
        firsts[:1] |= is_first
        return cls(values, firsts), places

    @classmethod
    def of(cls, samples: Samples) -> "Log":
        """A whole log, without the rows that later ones replace."""
        is_kept = np.append(samples.steps[1:] > 0, True)[: len(samples.steps)]
        return cls.spaced(samples.values[is_kept], samples.steps[samples.steps > 0], True)[0]

    @classmethod
    def joined(cls, logs: Sequence["Log"]) -> "Log":
        return cls(*map(np.concatenate, zip(*logs, strict=True)))

    def rows(self, chosen: Any) -> "Log":
        """Consecutive rows, which then begin a record."""
        return Log(self.values[chosen], np.append(True, self.is_first[chosen][1:]))

    def pieces(self, *edges: int) -> list[slice]:
        """The unbroken stretches, cut at `edges` too."""
        cuts = np.unique([0, *np.flatnonzero(self.is_first), *edges, len(self.values)]).tolist()
        return list(map(slice, cuts[:-1], cuts[1:]))


@dataclass(frozen=True)
class Layout:
    """Which columns a detector reads.

    Attributes:
        all_columns: Those of the training table, by which an array's are named.
    """

    inputs: list[str]
    outputs: list[str]
    all_columns: list[str]
    sample_time: float | None

    @property
    def names(self) -> list[str]:
        return self.inputs + self.outputs

    def reader(self, time: Any, note: Callable[[str], None]) -> LogReader:
        return LogReader(time, self.sample_time, note, can_resample=False)

    def samples(self, table: pd.DataFrame, reader: LogReader) -> Samples:
        if table.attrs.get("unnamed"):
            if table.shape[1] != len(self.all_columns):
                raise UsageError(
                    f"Expected {len(self.all_columns)} columns, not the shape {table.shape}."
                )
            table = table.set_axis(self.all_columns, axis=1)
        positions = columns.positions(table, self.names)
        return reader.read(table, positions[: len(self.inputs)], positions[len(self.inputs) :])


def read_healthy(
    tables: list[pd.DataFrame],
    inputs: Any,
    outputs: Any,
    ignore: Any,
    time: Any,
    note: Callable[[str], None],
) -> tuple[Layout, Log]:
    """The columns that are worth reading, and their samples."""
    layout = _layout_of(tables[0], inputs, outputs, ignore, time, note)
    records = []
    for table in tables:
        records.append(layout.samples(table, layout.reader(time, note)))
        clear_placeholders(records[-1].values, layout.names, columns.source_of(table), note)
        layout = replace(layout, sample_time=layout.sample_time or records[-1].sample_time)
    values = np.concatenate([samples.values for samples in records])
    if not FEWEST_SAMPLES <= len(values) <= MOST_SAMPLES:
        raise UsageError(
            f"A detector needs {FEWEST_SAMPLES} to {MOST_SAMPLES:,} healthy samples, a row "
            f"each, not {len(values):,}."
        )
    idle = {}
    for name, column in zip(layout.names, values.T, strict=True):
        if np.isfinite(column).mean() < 0.5:
            idle[name] = f"The column {name} is mostly empty, and is not used."
        elif np.nanmin(column) == np.nanmax(column):
            idle[name] = f"The column {name} is constant, and is not used."
    if set(layout.outputs) <= set(idle):
        raise UsageError(
            f"{columns.source_of(tables[0])} has no signal that varies, apart from inputs. "
            + " ".join(idle.values())
        )
    for text in idle.values():
        note(text)
    log = Log.joined([Log.of(samples) for samples in records])
    if idle:
        log = log._replace(values=log.values[:, [name not in idle for name in layout.names]])
    return replace(
        layout,
        inputs=[name for name in layout.inputs if name not in idle],
        outputs=[name for name in layout.outputs if name not in idle],
    ), log


def _layout_of(
    table: pd.DataFrame,
    inputs: Any,
    outputs: Any,
    ignore: Any,
    time: Any,
    note: Callable[[str], None],
) -> Layout:
    """By default every column of numbers that has no other role is an output."""
    labels = [str(label).strip() for label in table.columns]
    driving, watched, ignored = (
        columns.positions(table, () if names is None else columns.listed(names))
        for names in (inputs, outputs, ignore)
    )
    if len({*driving, *watched, *ignored}) < len(driving + watched + ignored):
        raise UsageError("A column is named twice among the inputs, outputs and ignored ones.")
    if outputs is None:
        clock = find_clock(table, time, driving)
        taken = {*driving, *ignored, *coded_qualities(table), *(clock.positions if clock else ())}
        for i in sorted(set(range(len(labels))) - taken):
            if reason := _why_no_signal(table.iloc[:, i]):
                note(f"The column {labels[i]} {reason}, and is not watched.")
            else:
                watched.append(i)
    if len(driving + watched) > MOST_SIGNALS:
        raise UsageError(
            f"A detector takes at most {MOST_SIGNALS} signals, not {len(driving + watched)}."
        )
    return Layout([labels[i] for i in driving], [labels[i] for i in watched], labels, None)


def warn(text: str) -> None:
    warnings.warn(text, DataWarning, stacklevel=2)


def table_of(data: Any, wanted: Sequence[Any] = (), **reading: Any) -> pd.DataFrame:
    """From a file, a DataFrame, a Series, an array or a dict. A dict of numbers is one row."""
    if isinstance(data, dict) and not any(map(np.ndim, data.values())):
        return pd.DataFrame([data])
    if isinstance(data, pd.Series | np.ndarray | list | tuple) or hasattr(
        data, "__array_namespace__"
    ):
        return as_signals(data, "x")
    return as_table(data, wanted, **reading)


def tables_of(data: Any, wanted: Sequence[Any] = (), **reading: Any) -> list[pd.DataFrame]:
    """From one record, or from a list of them."""
    if isinstance(data, list | tuple) and not len(data):
        raise UsageError("The list of records is empty.")
    holds_files = isinstance(data, list | tuple) and isinstance(data[0], str | os.PathLike | dict)
    return [
        table_of(own, wanted, **reading) for own in (data if holds_files else experiments(data))
    ]


def _why_no_signal(column: pd.Series) -> str | None:
    if column.dtype.kind in "Mm":
        return "holds times"
    if not holds_numbers(column):
        return "holds text"
    steps = np.diff(pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan))
    if len(steps) > 1 and steps[0] and np.allclose(steps, steps[0], 1e-6, 0):
        return "counts the rows"
    return None

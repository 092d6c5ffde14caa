"""Tables as a detector reads them: a sample in each row, and nothing taken from later rows."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from jaxevo.errors import UsageError
from jaxevo.models.data import columns
from jaxevo.models.data.numbers import place
from jaxevo.models.data.records import (
    MOST_SAMPLES,
    DataWarning,
    as_signals,
    as_table,
    experiments,
    stamp_column,
)
from jaxevo.models.data.timing import LONGEST_BRIDGED

MOST_SIGNALS, FEWEST_SAMPLES = 500, 100
_OTHER_SAMPLE_TIME, _STEPS_TO_TELL = 0.2, 5


class Log(NamedTuple):
    """The inputs and then the outputs, and the rows that follow a break in time."""

    values: np.ndarray
    is_first: np.ndarray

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

    @classmethod
    def of(
        cls, tables: list[pd.DataFrame], inputs: Any, outputs: Any, ignore: Any, time: Any
    ) -> tuple[Self, list[str]]:
        """By default every other column of numbers is an output. Also notes on the rest."""
        table, notes = tables[0], []
        labels = [str(label).strip() for label in table.columns]
        given, wanted, dropped = (
            [columns.position(table, name) for name in columns.listed(() if own is None else own)]
            for own in (inputs, outputs, ignore)
        )
        if len({*given, *wanted, *dropped}) < len(given + wanted + dropped):
            raise UsageError("A column is named twice among the inputs, outputs and ignored ones.")
        clock = stamp_column(table, time, given + wanted)
        for i, label in enumerate(labels):
            if not (
                outputs is not None
                or i in given + dropped
                or label == str(getattr(clock, "name", "")).strip()
            ):
                if reason := _why_no_signal(table.iloc[:, i]):
                    notes.append(f"The column {label} {reason}, and is not watched.")
                else:
                    wanted.append(i)
        if len(given + wanted) > MOST_SIGNALS:
            raise UsageError(
                f"A detector takes at most {MOST_SIGNALS} signals, not {len(given + wanted)}."
            )
        steps = (
            np.zeros(0)
            if clock is None
            else np.diff(columns.time_stamps(clock, columns.source_of(table)))
        )
        step = float(f"{np.median(steps[steps > 0]):.9g}") if np.any(steps > 0) else None
        layout = cls([labels[i] for i in given], [labels[i] for i in wanted], labels, step)

        values = np.concatenate([layout.read(own, time).values for own in tables])
        if not FEWEST_SAMPLES <= len(values) <= MOST_SAMPLES:
            raise UsageError(
                f"A detector needs {FEWEST_SAMPLES} to {MOST_SAMPLES:,} healthy samples, a row "
                f"each, not {len(values):,}."
            )
        idle = set()
        for name, column in zip(layout.inputs + layout.outputs, values.T, strict=True):
            is_rare = np.isfinite(column).mean() < 0.5
            if is_rare or np.nanmin(column) == np.nanmax(column):
                idle.add(name)
                reason = "mostly empty" if is_rare else "constant"
                notes.append(f"The column {name} is {reason}, and is not used.")
        given_names, names = (
            [n for n in own if n not in idle] for own in (layout.inputs, layout.outputs)
        )
        if not names:
            raise UsageError(
                f"{columns.source_of(table)} has no signal that varies, apart from inputs. "
                + " ".join(notes)
            )
        for note in notes:
            warnings.warn(note, DataWarning, stacklevel=3)
        return cls(given_names, names, labels, step), notes

    @property
    def names(self) -> list[str]:
        return self.inputs + self.outputs

    def read(self, table: pd.DataFrame, time: Any, before: pd.Series | None = None) -> Log:
        """`before` holds the last time stamp of the rows that came earlier."""
        if table.attrs.get("unnamed"):
            if table.shape[1] != len(self.all_columns):
                raise UsageError(
                    f"Expected {len(self.all_columns)} columns, not the shape {table.shape}."
                )
            table = table.set_axis(self.all_columns, axis=1)
        places, source = (
            [columns.position(table, name) for name in self.names],
            columns.source_of(table),
        )
        is_first = np.arange(len(table)) < (before is None)
        if (clock := self.clock(table, time)) is not None and len(table):
            stamps = pd.concat(
                [clock.iloc[:1] if before is None or not len(before) else before, clock]
            )
            steps = np.diff(columns.time_stamps(stamps.rename(clock.name), source))
            if np.any(steps < 0):
                raise UsageError(
                    f"{place(table, int(np.argmax(steps < 0)), source)}: the time stamp goes "
                    "back. Sort the rows, or take them as they are with time=False or --time none."
                )
            if self.sample_time:
                self._check_pace(steps[steps > 0], source)
                is_first |= steps > (LONGEST_BRIDGED + 1.5) * self.sample_time
        return Log(columns.signals(table, places), is_first)

    def clock(self, table: pd.DataFrame, time: Any) -> pd.Series | None:
        used = (
            []
            if table.attrs.get("unnamed")
            else [columns.position(table, name) for name in self.names]
        )
        return stamp_column(table, time, used)

    def _check_pace(self, steps: np.ndarray, source: str) -> None:
        is_other = np.abs(steps / self.sample_time - 1) > _OTHER_SAMPLE_TIME
        if len(steps) >= _STEPS_TO_TELL and is_other.mean() > 0.9:
            raise UsageError(
                f"{source} is sampled every {np.median(steps):g}, where {self.sample_time:g} is "
                "expected. Resample it, or ignore its time stamps with time=False or --time none."
            )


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
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    if 2 * np.isfinite(numbers).sum() < column.notna().sum():
        return "holds text"
    steps = np.diff(numbers)
    return (
        "counts the rows"
        if len(steps) > 1 and steps[0] and np.allclose(steps, steps[0], 1e-6, 0)
        else None
    )

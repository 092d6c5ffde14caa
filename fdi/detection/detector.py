"""A fitted detector."""

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jaxevo.fdi.detection.generator import Generator
from jaxevo.fdi.detection.logs import Layout
from jaxevo.fdi.detection.signatures import Signatures
from jaxevo.fdi.detection.stream import Stream
from jaxevo.files import Output, check_outputs
from jaxevo.models import storage

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION, _LONGEST_PAUSE = 1, 10


@dataclass(frozen=True, eq=False, repr=False)
class Detector:
    """Says when a plant's signals stop looking healthy, and what is to blame.

    Attributes:
        threshold: A score above it is an alarm.
        false_alarm_rate: The share of healthy samples that may be.
        most_repeats: For each output, how often it may repeat a value before it counts as stuck.
        comparison: For each generator that was tried, the share of synthetic faults that it found.
        notes: What was noticed in the healthy data.
    """

    layout: Layout
    generators: list[Generator]
    threshold: float
    false_alarm_rate: float
    most_repeats: np.ndarray
    comparison: list[dict[str, Any]]
    signatures: Signatures | None = None
    notes: list[str] = field(default_factory=list)
    produced_by: dict[str, Any] = field(default_factory=dict)

    @property
    def inputs(self) -> list[str]:
        return self.layout.inputs

    @property
    def outputs(self) -> list[str]:
        return self.layout.outputs

    @functools.cached_property
    def watched(self) -> list[str]:
        """The outputs, and any residuals that mix them."""
        return list(
            dict.fromkeys(self.outputs + [n for own in self.generators for n in own.source.names])
        )

    @property
    def suspects(self) -> list[str]:
        """All that `run` can name."""
        return self.watched + (self.signatures.suspects if self.signatures else [])

    @property
    def candidates(self) -> pd.DataFrame:
        return pd.DataFrame(self.comparison)

    def run(self, data: Any, *, time: Any = None, **reading: str | None) -> pd.DataFrame:
        """For each row of one record: its `score`, whether that is an `alarm`, and the `suspect`.

        The suspect is a known fault, or else the signal most to blame. Without an alarm it is "".

        Args:
            data: A DataFrame, an array or a file, with the columns of the healthy data.
            time: As in `fit_detector`.
            **reading: For a file, `decimal`, `sheet` and `encoding`, as in `read_table`.
        """
        return self.stream(time, **reading).run(data)

    def stream(self, time: Any = None, **reading: str | None) -> Stream:
        """Its `run` takes a record in pieces, down to single rows, with the same result."""
        return Stream(self, time, **reading)

    @staticmethod
    def episodes(table: pd.DataFrame) -> pd.DataFrame:
        """The runs of alarms in what `run` gave, with pauses of up to ten samples bridged."""
        rows = np.flatnonzero(table.alarm)
        alarms = table.iloc[rows].assign(label=table.index[rows], row=rows)
        groups = alarms.groupby(np.cumsum(np.diff(rows, prepend=-np.inf) > _LONGEST_PAUSE + 1))
        return groups.agg(
            start=("label", "first"),
            end=("label", "last"),
            first_row=("row", "first"),
            last_row=("row", "last"),
            alarms=("row", "size"),
            peak=("score", "max"),
            suspect=("suspect", lambda names: names.mode().iloc[0]),
        ).rename_axis("episode")

    def summary(self, table: pd.DataFrame) -> str:
        """What `run` gave, in a sentence."""
        count, episodes = int(table.alarm.sum()), len(self.episodes(table))
        share, rate = count / max(len(table), 1), 100 * self.false_alarm_rate
        return (
            f"{count:,} of {len(table):,} rows raised an alarm ({share:.1%}), in {episodes:,} "
            f"episode{'s' * (episodes != 1)}. A healthy plant gives up to {rate:g}%."
        )

    def plot(self, data: Any, *, time: Any = None, **reading: str | None) -> "Figure":
        """The score and its threshold, above the signals most to blame and their residuals."""
        from jaxevo.fdi.detection.report import Review

        return Review.of(self, data, time, **reading).figure()

    def report(
        self,
        data: Any,
        path: str | os.PathLike[str],
        *,
        time: Any = None,
        overwrite: bool = False,
        **reading: str | None,
    ) -> None:
        """Writes one HTML page with the signals, residuals, threshold and episodes."""
        from jaxevo.analysis.pages import PAGE_FORMATS
        from jaxevo.fdi.detection.report import Review

        output = Output(path, overwrite, PAGE_FORMATS, kind="monitor")
        check_outputs([output], [data] if isinstance(data, str | os.PathLike) else [])
        output.write(Review.of(self, data, time, **reading).as_page())

    def describe(self) -> str:
        given = f", given {', '.join(self.inputs)}" * bool(self.inputs)
        watched = (
            ", ".join(self.outputs) if len(self.outputs) <= 12 else f"{len(self.outputs)} signals"
        )
        lines = [
            f"Detector of {watched}{given}.",
            *(f"It watches {generator.describe()}." for generator in self.generators),
            f"A score above {self.threshold:.3g} is an alarm, for at most "
            f"{100 * self.false_alarm_rate:g}% of samples like the healthy ones.",
        ]
        if self.signatures:
            lines.append(f"Known faults: {'; '.join(dict.fromkeys(self.signatures.suspects))}.")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.describe()

    def _repr_html_(self) -> str:
        from jaxevo.analysis.pages import card

        legend = "The share of synthetic faults that each generator found:"
        return card("\n".join([self.describe(), *self.notes, legend]), self.candidates.round(2))

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Writes one file, which `load` opens."""
        stored = {name: getattr(self, name) for name in self.__dataclass_fields__}
        stored |= {
            "layout": vars(self.layout),
            "signatures": self.signatures and vars(self.signatures),
        }
        stored["generators"] = [generator.as_stored() for generator in self.generators]
        storage.save(path, "detector", FORMAT_VERSION, stored, overwrite)


def load(path: str | os.PathLike[str], observers: Sequence[Any] = ()) -> Detector:
    """The detector that `save` or `jaxevo monitor fit` wrote, given any observers that it uses."""

    def build(stored: Any) -> Detector:
        generators = [Generator.from_stored(own, list(observers)) for own in stored["generators"]]
        signatures = stored["signatures"] and Signatures(**stored["signatures"])
        own = {
            "layout": Layout(**stored["layout"]),
            "generators": generators,
            "signatures": signatures,
        }
        return Detector(**stored | own)

    return storage.load(path, "detector", FORMAT_VERSION, build)

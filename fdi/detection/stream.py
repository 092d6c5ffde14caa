"""A detector at work, on rows that come in pieces of any size."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from jaxevo.fdi.detection import signatures
from jaxevo.fdi.detection.generator import Reading
from jaxevo.fdi.detection.logs import Log, table_of
from jaxevo.fdi.detection.smoothing import smoothed, streaks
from jaxevo.models.data.records import DataWarning
from jaxevo.models.data.timing import LONGEST_BRIDGED

if TYPE_CHECKING:
    from jaxevo.fdi.detection.detector import Detector

_BLOCK_NUMBERS = 2**17
# How long evidence counts, in samples: against a signal, and for a known fault.
_BLAME_SPAN, _EVIDENCE_SPAN = 8, 150


class Findings(NamedTuple):
    """For consecutive rows. `suspect` is a place in the detector's `suspects`."""

    score: np.ndarray
    suspect: np.ndarray
    readings: list[Reading]
    features: np.ndarray | None


@dataclass
class _Memory:
    generators: list[Any]
    last: Any = np.nan
    repeats: Any = 0
    blame: Any = 0.0
    features: Any = None
    evidence: Any = 0.0


class Stream:
    """Remembers what the next rows need, so that pieces give what the whole would."""

    def __init__(self, detector: "Detector", time: Any = None) -> None:
        self._detector, self._time = detector, time
        self._memory = _Memory([None] * len(detector.generators))
        self._stamp: pd.Series | None = None
        self._count = 0
        self._missing, self._reported = np.zeros(len(detector.layout.names), int), set[str]()

    def run(self, data: Any) -> pd.DataFrame:
        """The `score`, the `alarm` and the `suspect` for each of the next rows."""
        detector = self._detector
        if isinstance(data, pd.Series) and set(detector.layout.names) <= set(map(str, data.index)):
            data = data.to_frame().T.infer_objects()
        elif (
            isinstance(data, np.ndarray | list)
            and np.ndim(data) == 1
            and len(detector.layout.all_columns) > 1
        ):
            data = np.array(data)[None]
        table = table_of(data, detector.layout.names)
        log = detector.layout.read(table, self._time, self._stamp)
        self._notice_gaps(log.values)
        found = [own[:2] for own in self.findings(log)] or [(np.zeros(0), np.zeros(0, int))]
        if len(table):
            clock = detector.layout.clock(table, self._time)
            self._stamp = pd.Series() if clock is None else clock.iloc[-1:]
        score, places = map(np.concatenate, zip(*found, strict=True))
        is_labelled = isinstance(data, pd.DataFrame | pd.Series)
        index = table.index if is_labelled else pd.RangeIndex(self._count, self._count + len(table))
        self._count += len(table)
        alarm = score > detector.threshold
        suspect = np.where(alarm, np.array(detector.suspects, object)[places], "")
        return pd.DataFrame({"score": score, "alarm": alarm, "suspect": suspect}, index)

    def _notice_gaps(self, values: np.ndarray) -> None:
        """A detector that has gone blind must not pass for one that sees nothing wrong."""
        layout, is_missing = self._detector.layout, np.isnan(values)
        if not is_missing.any():
            self._missing *= not len(values)
            return
        lengths = streaks(is_missing, self._missing)
        self._missing = lengths[-1]
        long = np.array(layout.names)[lengths.max(axis=0) > LONGEST_BRIDGED]
        for name in sorted(set(long.tolist()) - self._reported):
            self._reported.add(name)
            effect = (
                "no fault can be told for sure" if name in layout.inputs else "it is not watched"
            )
            text = f"{name} is missing for more than {LONGEST_BRIDGED} rows. There {effect}."
            warnings.warn(text, DataWarning, stacklevel=3)

    def findings(self, log: Log, with_features: bool = False) -> Iterator[Findings]:
        rows = max(_BLOCK_NUMBERS // log.values.shape[1], 256)
        for piece in log.pieces(*range(0, len(log.values), rows)):
            if log.is_first[piece.start]:
                self._memory = _Memory([None] * len(self._detector.generators))
            yield self._advance(log.values[piece], with_features)

    def _advance(self, values: np.ndarray, with_features: bool) -> Findings:
        detector, memory = self._detector, self._memory
        pairs = zip(detector.generators, memory.generators, strict=True)
        memory.generators, readings = map(
            list, zip(*(own.advance(state, values) for own, state in pairs), strict=True)
        )
        score = np.max([reading.score for reading in readings], axis=0)

        blame = np.zeros((len(values), len(detector.watched)))
        for generator, reading in zip(detector.generators, readings, strict=True):
            places = [detector.watched.index(name) for name in generator.source.names]
            blame[:, places] += reading.contributions
        # As shares, so that a large fault is not remembered for longer than a small one.
        blame *= np.clip(score / detector.threshold, 0, 1)[:, None] ** 2 / (
            blame.sum(axis=1, keepdims=True) + 1e-300
        )
        blame = smoothed(blame, _BLAME_SPAN, memory.blame)
        memory.blame, suspect = blame[-1], blame.argmax(axis=1)

        outputs = values[:, len(detector.layout.inputs) :]
        repeats = repeats_in(outputs, memory.last, memory.repeats)
        memory.last, memory.repeats = outputs[-1], repeats[-1]
        stuck = repeats / detector.most_repeats
        is_stuck = stuck.max(axis=1) > 1
        score = np.where(
            is_stuck, np.maximum(score, detector.threshold * stuck.max(axis=1).clip(0, 10)), score
        )
        suspect = np.where(is_stuck, stuck.argmax(axis=1), suspect)

        features = None
        if with_features or detector.signatures:
            features = signatures.features(readings, memory.features)
            memory.features = features[-1]
        if (known := detector.signatures) and features is not None:
            alarm = score > detector.threshold
            costs = np.zeros((len(values), len(known.names) + 1))
            costs[alarm] = known.costs(features[alarm])
            evidence = smoothed(costs, _EVIDENCE_SPAN, memory.evidence)
            memory.evidence, best = evidence[-1], evidence.argmin(axis=1)
            suspect = np.where(best < len(known.names), len(detector.watched) + best, suspect)
        return Findings(score, suspect, readings, features)


def repeats_in(values: np.ndarray, last: Any = np.nan, before: Any = 0) -> np.ndarray:
    """For each value, how many in a row before it were the same."""
    is_same = np.diff(values, axis=0, prepend=np.broadcast_to(last, values[:1].shape)) == 0
    return streaks(is_same, before)

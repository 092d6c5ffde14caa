"""A detector at work, on rows that come in pieces of any size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from jaxevo.errors import UsageError
from jaxevo.fdi.detection import signatures
from jaxevo.fdi.detection.generator import Reading
from jaxevo.fdi.detection.logs import Log, table_of, warn
from jaxevo.fdi.detection.smoothing import smoothed, streaks
from jaxevo.models.data import columns
from jaxevo.models.data.samples import Samples
from jaxevo.models.data.spacing import LONGEST_BRIDGED, repeated_rows

if TYPE_CHECKING:
    from jaxevo.fdi.detection.detector import Detector

_BLOCK_NUMBERS = 2**17
_LONGEST_UNJUDGED = 50
# How long evidence counts, in samples: against a signal, and for a known fault.
_BLAME_SPAN, _EVIDENCE_SPAN = 8, 150


class Findings(NamedTuple):
    """For consecutive rows. `suspect` is a place in the detector's `suspects`."""

    score: np.ndarray
    suspect: np.ndarray
    readings: list[Reading]
    features: np.ndarray | None


class Outcome(NamedTuple):
    """For a table's rows, from the oldest to the newest.

    Attributes:
        alarms: As `Stream.run` gives them, but labelled by the time stamps if there are any.
        residuals: By name, from the first generator that has them. Empty unless asked for.
    """

    samples: Samples
    alarms: pd.DataFrame
    residuals: dict[str, np.ndarray]

    def in_table_order(self) -> pd.DataFrame:
        return self.alarms.iloc[np.argsort(self.samples.rows)]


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

    def __init__(self, detector: "Detector", time: Any = None, **reading: Any) -> None:
        self._detector = detector
        self._reading = reading
        self._reader = detector.layout.reader(time, warn)
        self._memory = _Memory([None] * len(detector.generators))
        self._last_piece: tuple[_Memory, np.ndarray] | None = None
        self._count = 0
        # For each signal, the last rows in which it was missing, present, or without its lags.
        self._missing, self._present, self._unjudged = np.zeros(
            (3, len(detector.layout.names)), int
        )
        self._lags = max(generator.predictor.lags for generator in detector.generators)
        self._reported: set[str] = set()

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
        table = table_of(data, detector.layout.names, **self._reading)
        is_labelled = isinstance(data, pd.DataFrame | pd.Series)
        index = table.index if is_labelled else pd.RangeIndex(self._count, self._count + len(table))
        samples, verdicts, _ = self._examine(table, with_residuals=False)
        order = np.argsort(samples.rows, kind="stable")
        return pd.DataFrame({name: column[order] for name, column in verdicts.items()}, index)

    def review(self, table: pd.DataFrame, with_residuals: bool = False) -> Outcome:
        """What `run` finds in a table, in the order of time."""
        samples, verdicts, residuals = self._examine(table, with_residuals)
        labels = pd.Index(samples.clock.labels(table)) if samples.clock else table.index
        return Outcome(samples, pd.DataFrame(verdicts, labels[samples.rows]), residuals)

    def _examine(
        self, table: pd.DataFrame, with_residuals: bool
    ) -> tuple[Samples, dict[str, np.ndarray], dict[str, np.ndarray]]:
        detector = self._detector
        if table.attrs.get("from_tags") and self._count:
            self._refuse_divided_scan(table)
        samples = detector.layout.samples(table, self._reader)
        self._notice_gaps(samples.values)
        # A row that only repeats the one before it shares its result.
        is_new = ~np.append(False, repeated_rows(samples.steps[1:], samples.values))[: len(table)]
        steps = samples.steps[is_new]
        values = samples.values if is_new.all() else samples.values[is_new]
        log, places = Log.spaced(values, steps, is_first=not self._count)
        self._count += len(table)

        scores, suspects, parts = [np.zeros(0)], [np.zeros(0, int)], []
        for findings in self.findings(log, replacing=places[steps == 0].tolist()):
            scores.append(findings.score)
            suspects.append(findings.suspect)
            if with_residuals:
                parts.append([reading.residuals.own for reading in findings.readings])
        places = places[np.cumsum(is_new) - 1]
        residuals: dict[str, np.ndarray] = {}
        for generator, pieces in zip(detector.generators, zip(*parts, strict=True), strict=False):
            for name, column in zip(generator.source.names, np.concatenate(pieces).T, strict=True):
                residuals.setdefault(name, column[places])
        score = np.concatenate(scores)[places]
        alarm = score > detector.threshold
        names = np.array(detector.suspects, object)[np.concatenate(suspects)[places]]
        verdicts = {"score": score, "alarm": alarm, "suspect": np.where(alarm, names, "")}
        return samples, verdicts, residuals

    def _refuse_divided_scan(self, table: pd.DataFrame) -> None:
        """The last row was scored at once, so its other tags come too late."""
        first = table.iloc[0, columns.positions(table, self._detector.layout.names)]
        was_missing = self._missing > 0
        if not was_missing.all() and was_missing[first.notna()].all():
            raise UsageError(
                "These rows begin with the remaining tags of the last time stamp. Give a stream "
                "all the tags of a time stamp in one piece."
            )

    def _notice_gaps(self, values: np.ndarray) -> None:
        """A detector that has gone blind must not pass for one that sees nothing wrong."""
        is_missing = np.isnan(values)
        if not len(values) or not (is_missing.any() or self._unjudged.any()):
            self._present += len(values)
            return
        missing = streaks(is_missing, self._missing)
        present = streaks(~is_missing, self._present)
        unjudged = streaks(present <= self._lags, self._unjudged)
        self._missing, self._present, self._unjudged = missing[-1], present[-1], unjudged[-1]
        self._warn_once(missing > LONGEST_BRIDGED, f"for more than {LONGEST_BRIDGED} rows")
        is_blind = unjudged > _LONGEST_UNJUDGED + self._lags
        self._warn_once(is_blind, f"again and again for more than {_LONGEST_UNJUDGED} rows")

    def _warn_once(self, is_flagged: np.ndarray, how_long: str) -> None:
        layout = self._detector.layout
        flagged = np.array(layout.names)[is_flagged.any(axis=0)]
        for name in sorted(set(flagged.tolist()) - self._reported):
            self._reported.add(name)
            effect = (
                "no fault can be told for sure" if name in layout.inputs else "it is not watched"
            )
            warn(f"{name} is missing {how_long}. There {effect}.")

    def findings(
        self, log: Log, with_features: bool = False, replacing: Sequence[int] = ()
    ) -> Iterator[Findings]:
        """Each of the rows `replacing` takes the place of the row before it."""
        rows = max(_BLOCK_NUMBERS // log.values.shape[1], 256)
        replacements = set(replacing)
        for piece in log.pieces(*range(0, len(log.values), rows), *replacing):
            if log.is_first[piece.start]:
                self._memory = _Memory([None] * len(self._detector.generators))
            elif piece.start in replacements and self._last_piece:
                self._memory, values = self._last_piece
                if len(values) > 1:
                    self._advance(values[:-1], with_features)
            self._last_piece = (replace(self._memory), log.values[piece])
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

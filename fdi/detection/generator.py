"""A residual generator with its statistic, and its calibration on held-out blocks."""

import itertools
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from jaxevo.fdi.detection.logs import Log
from jaxevo.fdi.detection.predictor import Predictor, Residuals
from jaxevo.fdi.detection.smoothing import smoothed
from jaxevo.fdi.detection.sources import Source, source_from_stored
from jaxevo.fdi.detection.statistic import Means, Statistic

FOLDS, _BLAME_SPAN = 5, 6


class Reading(NamedTuple):
    residuals: Residuals
    score: np.ndarray
    contributions: np.ndarray


@dataclass(frozen=True)
class Generator:
    source: Source
    predictor: Predictor
    statistic: Statistic

    def advance(self, state: Any, values: np.ndarray) -> tuple[Any, Reading]:
        """From the state None at the start of a record."""
        of_source, of_predictor, before, blame = state or (None, None, None, 0.0)
        of_source, signals = self.source.advance(of_source, values)
        of_predictor, residuals = self.predictor.advance(of_predictor, signals)
        means, (blame, shares) = Means.of(residuals, before), self._contributions(residuals, blame)
        state = of_source, of_predictor, means.rows(-1), blame
        return state, Reading(residuals, self.statistic.score(means), shares)

    def _contributions(self, residuals: Residuals, before: Any) -> tuple[Any, np.ndarray]:
        """The next state, and how much of each row's errors each output's fault would explain."""
        both = np.stack([residuals.given, residuals.own @ self.predictor.bias_gauges], axis=1)
        means = smoothed(both, _BLAME_SPAN, before)
        return means[-1], (both**2 + _BLAME_SPAN * means**2).max(axis=1)

    def describe(self) -> str:
        lags = self.predictor.lags
        past = (
            f", less what the last {f'{lags} samples explain' if lags > 1 else 'sample explains'}"
        )
        return self.source.describe() + past * bool(lags)

    def as_stored(self) -> dict[str, Any]:
        own = {"predictor": self.predictor.as_stored(), "statistic": vars(self.statistic)}
        return {"source": self.source.as_stored(), **own}

    @classmethod
    def from_stored(cls, stored: dict[str, Any], observers: list[Any]) -> Self:
        source = source_from_stored(stored["source"], observers)
        return cls(
            source, Predictor.from_stored(stored["predictor"]), Statistic(**stored["statistic"])
        )


class Passed(NamedTuple):
    """A source's signals for a whole log, and its state at the start of each fold.

    Attributes:
        first: The rows before this one have trained the source.
        edges: The bounds of the folds, which are held out in turn.
    """

    source: Source
    log: Log
    first: int
    edges: list[int]
    states: list[Any]

    @classmethod
    def of(cls, source: Source, log: Log, first: int, held_out: int) -> "Passed":
        edges = np.linspace(held_out, len(log.values), FOLDS + 1).astype(int).tolist()
        is_first, parts, states, state = (
            log.is_first | (np.arange(len(log.values)) == first),
            [],
            [],
            None,
        )
        for piece in log.pieces(first, *edges):
            state = None if is_first[piece.start] else state
            states += [state] * (piece.start in edges)
            state, signals = source.advance(state, log.values[piece])
            parts.append(signals)
        return cls(source, Log(np.concatenate(parts), is_first), first, edges, states)


class Calibration(NamedTuple):
    """A generator fitted to all the data, the same without each fold, and the held-out scores."""

    passed: Passed
    generator: Generator
    without_folds: list[Generator]
    scores: np.ndarray

    @classmethod
    def of(cls, passed: Passed, lags: int, is_drifting: np.ndarray) -> "Calibration":
        source, edges, log = passed.source, passed.edges, passed.log
        records = [log.values[piece] for piece in log.pieces() if piece.start >= passed.first]
        blank = Predictor.blank(records, source.passed_inputs, lags, is_drifting)
        x, y = map(np.concatenate, zip(*map(blank.table, records), strict=True))
        rows, predictors, parts, before = passed.first + np.arange(len(x)), [], [], None
        for start, stop in itertools.pairwise(edges):
            is_other = (rows < start) | (rows >= stop + lags)
            predictors.append(blank.fitted(x[is_other], y[is_other]))
            lead = min(lags + 1, start)
            fold = log.rows(slice(start - lead, stop))
            own = [predictors[-1].advance(None, fold.values[piece])[1] for piece in fold.pieces()]
            residuals = Residuals(*(np.concatenate(part)[lead:] for part in zip(*own, strict=True)))
            parts.append(Means.of(residuals, before))
            before = parts[-1].rows(-1)
        means = Means(*map(np.concatenate, zip(*parts, strict=True)))
        statistic, scores = Statistic.calibrated(means, np.repeat(np.arange(FOLDS), np.diff(edges)))
        statistic, whole = statistic.with_margins(means), blank.fitted(x, y)
        drift = whole.drift_in(x, y)
        final, *others = (
            Generator(source, replace(own, **drift), statistic) for own in (whole, *predictors)
        )
        return cls(passed, final, others, scores)

    def on(self, passed: Passed) -> "Calibration":
        """The same kind of generator, with other folds."""
        return self.of(passed, self.generator.predictor.lags, self.generator.predictor.is_drifting)

"""A detector's findings on one record, as a figure and as a page."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxevo.analysis.pages import as_png, page
from jaxevo.analysis.plots.canvas import drawing, use_log_scale
from jaxevo.errors import UsageError
from jaxevo.fdi.detection.logs import table_of
from jaxevo.fdi.detection.stream import Outcome

if TYPE_CHECKING:
    from jaxevo.fdi.detection.detector import Detector

_MOST_SIGNALS, _MOST_INPUTS, _MOST_POINTS, _MOST_EPISODES = 8, 3, 2000, 500


@dataclass(frozen=True)
class Review:
    """`residuals` are those of the first generator that has them, in deviations."""

    detector: "Detector"
    source: str
    alarms: pd.DataFrame
    signals: pd.DataFrame
    residuals: pd.DataFrame

    @classmethod
    def of(cls, detector: "Detector", data: Any, time: Any, **reading: Any) -> Self:
        table = table_of(data, detector.layout.names, **reading)
        outcome = detector.stream(time).review(table, with_residuals=True)
        return cls.of_outcome(detector, table, outcome)

    @classmethod
    def of_outcome(cls, detector: "Detector", table: pd.DataFrame, outcome: Outcome) -> Self:
        if not len(table):
            raise UsageError("There are no rows to show.")
        samples, alarms, residuals = outcome
        if samples.clock is None:
            alarms = alarms.reset_index(drop=True)
        signals = pd.DataFrame(samples.values, columns=detector.layout.names)
        return cls(
            detector, table.attrs.get("source", ""), alarms, signals, pd.DataFrame(residuals)
        )

    @property
    def episodes(self) -> pd.DataFrame:
        return self.detector.episodes(self.alarms)

    def figure(self) -> Figure:
        alarm, episodes = self.alarms.alarm.to_numpy(), self.episodes
        blame = (
            (self.residuals[alarm] if alarm.any() else self.residuals).clip(-1e6, 1e6).pow(2).mean()
        )
        names = [name for name in self.residuals if name in blame.nlargest(_MOST_SIGNALS)]
        names += self.detector.inputs[:_MOST_INPUTS]
        with drawing(12, 2.4 + 1.15 * len(names)) as figure:
            grid = figure.add_gridspec(len(names) + 1, 2, height_ratios=[2, *[1] * len(names)])
            self._draw_score(top := figure.add_subplot(grid[0, :]))
            for place, name in enumerate(names, 1):
                for side, table in enumerate((self.signals, self.residuals)):
                    if name in table:
                        panel = figure.add_subplot(grid[place, side], sharex=top)
                        _line(panel, table[name].to_numpy(), color=f"C{side}")
                        kind = (
                            ", an input" * (name in self.detector.inputs),
                            ": residual, in deviations",
                        )[side]
                        panel.set_title(name + kind, loc="left", fontsize="small", pad=2)
            spans = list(
                zip(
                    episodes.first_row - 0.5,
                    episodes.last_row - episodes.first_row + 1,
                    strict=True,
                )
            )
            for panel in figure.axes:
                panel.broken_barh(
                    spans,
                    (0, 1),
                    transform=panel.get_xaxis_transform(),
                    color="C3",
                    alpha=0.12,
                    linewidth=0,
                )
            figure.supxlabel("row, from 0", fontsize="medium")
        return figure

    def _draw_score(self, panel: Axes) -> None:
        limit = self.detector.threshold
        _line(panel, self.alarms.score.to_numpy().clip(limit / 10, 1e6 * limit), color="0.2")
        panel.axhline(limit, color="C3", linestyle="--", label="threshold")
        use_log_scale(panel, "y")
        panel.set(ylabel="score", xlim=(-0.5, len(self.alarms) - 0.5))
        panel.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False)

    def as_page(self) -> bytes:
        episodes, candidates = self.episodes, self.detector.candidates
        text = page(
            "alarms.html",
            title=f"Alarms in {self.source}" if self.source else "Alarms",
            summary=self.detector.summary(self.alarms),
            description=self.detector.describe().splitlines(),
            notes=self.detector.notes,
            image=as_png(self.figure()),
            episodes=episodes.head(_MOST_EPISODES).round({"peak": 1}),
            left_out=max(len(episodes) - _MOST_EPISODES, 0),
            candidates=candidates.round(2),
        )
        return text.encode()


def _line(panel: Axes, values: np.ndarray, color: str) -> None:
    """Of a long record, the extremes of each stretch, so that no spike is lost."""
    rows = np.arange(len(values))
    if len(values) > 2 * _MOST_POINTS:
        starts = rows[:: len(values) // _MOST_POINTS]
        extremes = [extreme.reduceat(values, starts) for extreme in (np.fmin, np.fmax)]
        rows, values = np.repeat(starts, 2), np.ravel(extremes, order="F")
    panel.plot(rows, values, linewidth=0.7, color=color)

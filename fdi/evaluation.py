"""Monte-Carlo evaluation of a detector on a simulated plant."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jaxevo.analysis.intervals import student, wilson
from jaxevo.checks import real_numbers, whole_number
from jaxevo.fdi.detection.detector import Detector
from jaxevo.models.plants import Fault, Plant

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MISSED = "missed"


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Times are in the unit of the plant's sample time, taken as seconds. Intervals are 95% ones.

    Attributes:
        false_alarms: On healthy runs: the share of samples with its interval, and episodes an hour.
        runs: For each faulty run, its `delay` to the first alarm and its commonest `suspect`.
    """

    false_alarms: pd.Series
    runs: pd.DataFrame

    def detection(self, within: float = np.inf) -> pd.DataFrame:
        """For each fault and size, the share of runs alarmed `within` a time, and delays."""
        groups = self.runs.assign(found=self.runs.delay <= within).groupby(
            ["fault", "size"], sort=False
        )
        low, high = wilson(groups.found.sum().to_numpy(), groups.size().to_numpy())
        delays = {"median_delay": groups.delay.median(), "longest_delay": groups.delay.max()}
        return pd.DataFrame({"detected": groups.found.mean(), "low": low, "high": high, **delays})

    @property
    def confusion(self) -> pd.DataFrame:
        """For each fault, the share of runs that name each suspect."""
        return pd.crosstab(self.runs.fault, self.runs.suspect, normalize="index")

    def plot(self) -> "Figure":
        """Detection and delay against each fault's size, as a multiple of the given one."""
        from jaxevo.analysis.plots.canvas import add_legend, drawing, use_percent

        with drawing(9, 3.4) as figure:
            found, delays = figure.subplots(1, 2)
            for name, rows in self.detection().reset_index().groupby("fault", sort=False):
                found.plot(rows["size"], rows.detected, marker="o", label=name)
                delays.plot(rows["size"], rows.median_delay, marker="o")
            found.set(xlabel="size", ylabel="runs detected")
            delays.set(xlabel="size", ylabel="median delay", ylim=(0, None))
            use_percent(found)
            add_legend(figure)
        return figure

    def _shown(self) -> tuple[Any, ...]:
        rates = self.false_alarms
        text = f"False alarms: {rates.share:.2%} of samples, "
        text += f"in {rates.episodes_per_hour:.3g} episodes an hour."
        tables = (self.detection(), self.confusion) if len(self.runs) else ()
        return text, *(table.round(3) for table in tables)

    def __repr__(self) -> str:
        text, *tables = self._shown()
        return "\n\n".join([text, *(table.to_string() for table in tables)])

    def _repr_html_(self) -> str:
        from jaxevo.analysis.pages import card

        return card(*self._shown())


def evaluate(
    detector: Detector,
    plant: Plant,
    faults: Mapping[str, Fault] | None = None,
    sizes: Sequence[float] = (1.0,),
    *,
    runs: int = 100,
    samples: int = 300,
    onset: int | None = None,
    noise: Any = 0.0,
    commands: Any = None,
    seed: int = 0,
) -> Evaluation:
    """Runs a detector on many simulated logs, healthy and faulty.

    Args:
        detector: Fitted to logs with the plant's names for its signals.
        plant: A simulator.
        faults: By name.
        sizes: Multiples of each fault's size.
        runs: For the healthy plant, and for each fault and size.
        samples: In each run.
        onset: The first faulty sample; by default halfway.
        noise: The deviation of the outputs' noise.
        commands: For all runs or for each; by default the plant's usual excitation, drawn anew.
        seed: Draws the commands and the noise.
    """
    runs, random = (
        whole_number("runs", runs, 2, 10**6),
        np.random.default_rng(whole_number("seed", seed, 0)),
    )
    if commands is None:
        commands = [plant.excitation(samples, seed=random) for _ in range(runs)]
    commands = np.asarray(commands, float)
    commands = (
        commands if commands.ndim == 3 else np.stack([commands.reshape(len(commands), -1)] * runs)
    )
    runs, samples = commands.shape[:2]
    onset = whole_number("onset", samples // 2 if onset is None else onset, 0, samples - 1)

    def tables(*own: Fault) -> list[pd.DataFrame]:
        logs = np.concatenate(plant.simulate(commands, noise, random, own), axis=2)
        return [
            detector.run(pd.DataFrame(log, columns=[*plant.inputs, *plant.outputs])) for log in logs
        ]

    healthy = tables()
    shares = np.array([table.alarm.mean() for table in healthy])
    # From whole runs, since the samples of one are not independent.
    low, high = student(shares.mean(), shares.var() * runs, np.array(runs))
    episodes = sum(len(detector.episodes(table)) for table in healthy if table.alarm.any())
    rates = {"share": shares.mean(), "low": max(low, 0), "high": high}
    rates["episodes_per_hour"] = 3600 * episodes / (runs * samples * plant.sample_time)

    rows = []
    for name, fault in (faults or {}).items():
        for size in np.atleast_1d(real_numbers("sizes", sizes)).tolist():
            for table in tables(fault.replace(size=size * np.asarray(fault.size), start=onset)):
                alarms = table[onset:].query("alarm")
                delay = (alarms.index.min() - onset) * plant.sample_time
                rows.append((name, size, delay, alarms.suspect.mode().get(0, MISSED)))
    return Evaluation(
        pd.Series(rates), pd.DataFrame(rows, columns=["fault", "size", "delay", "suspect"])
    )

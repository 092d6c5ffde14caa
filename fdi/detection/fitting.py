"""`fit_detector`."""

import itertools
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from jaxevo import __version__
from jaxevo.checks import real_number, whole_number
from jaxevo.errors import UsageError, look_up
from jaxevo.fdi.detection import evolving
from jaxevo.fdi.detection.bank import bank_for
from jaxevo.fdi.detection.detector import Detector
from jaxevo.fdi.detection.drift import drifting
from jaxevo.fdi.detection.generator import Calibration
from jaxevo.fdi.detection.logs import Layout, Log, read_healthy, tables_of, warn
from jaxevo.fdi.detection.signatures import Signatures
from jaxevo.fdi.detection.sources import Source, source_for
from jaxevo.fdi.detection.statistic import threshold
from jaxevo.fdi.detection.stream import repeats_in
from jaxevo.models.data.columns import listed
from jaxevo.models.data.records import DataWarning
from jaxevo.models.identification.efforts import EFFORTS

_TRAINING_SHARE, _FEWEST_TO_EVOLVE = 0.6, 250
_MOST_NUMBERS, _BLOCKS, _FEWEST_ALARMS = 1_000_000, 40, 5


def fit_detector(
    healthy: Any,
    false_alarm_rate: float = 0.01,
    *,
    inputs: Any = None,
    outputs: Any = None,
    ignore: Any = None,
    faults: Mapping[str, Any] | None = None,
    generators: Any = "auto",
    effort: str = "quick",
    seed: int = 0,
    time: Any = None,
    progress: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Detector:
    """A fault detector, from logs of a plant that is well.

    Args:
        healthy: A DataFrame, an array or a file, with a sample in each row; or a list of them.
        false_alarm_rate: The share of new healthy samples that may raise an alarm.
        inputs: The columns that drive the plant, by name or by number from 1. They are not watched,
            and with them a model of the plant can be evolved.
        outputs: The columns to watch; by default all other columns of numbers.
        ignore: Columns to leave out, such as labels.
        faults: For each known fault's name, a log that shows it, or a list of logs.
        generators: "auto" tries linear and evolved residual generators, and "linear" the first
            alone. Or your own model or observer, or a list of them, for logs that did not train it.
        effort: That of the evolved generators: "quick", "normal" or "thorough".
        seed: The same seed gives the same detector.
        time: The column of time stamps, or False for none. By default found by what it holds.
        progress: Whether to show a bar while a model is evolved.
        decimal: See `read_table`.
        sheet: See `read_table`.
        encoding: See `read_table`.
    """
    rate = real_number("false_alarm_rate", false_alarm_rate, 1e-9, 0.5)
    seed, own = whole_number("seed", seed, 0), []
    look_up("effort", effort, EFFORTS)
    if isinstance(generators, str):
        look_up("generators", generators, dict.fromkeys(("auto", "linear")))
    else:
        own = list(generators) if isinstance(generators, list | tuple) else [generators]
    if own and hasattr(own[0], "simulate"):
        inputs = own[0].inputs if inputs is None else inputs
        outputs = own[0].outputs if outputs is None else outputs
    if not isinstance(faults or {}, Mapping):
        raise UsageError("faults takes a dict, from each fault's name to its log.")

    wanted = [name for names in (inputs, outputs) if names is not None for name in listed(names)]
    reading = {"decimal": decimal, "sheet": sheet, "encoding": encoding}
    notes: list[str] = []

    def note(text: str) -> None:
        notes.append(text)
        warn(text)

    tables = tables_of(healthy, [*wanted, ...] if outputs is None else wanted, **reading)
    layout, whole = read_healthy(tables, inputs, outputs, ignore, time, note)

    def log_of(data: Any) -> Log:
        tables = tables_of(data, layout.names, **reading)
        return Log.joined([Log.of(layout.samples(t, layout.reader(time, warn))) for t in tables])

    labelled = {str(name): log_of(data) for name, data in (faults or {}).items()}
    log = _thinned(whole)
    given = [source_for(one, layout.inputs, layout.outputs) for one in own]
    given = given or [Source(len(layout.inputs), layout.outputs)]
    evolved, trained = [], int(_TRAINING_SHARE * len(log.values))
    if generators == "auto" and len(log.values) >= _FEWEST_TO_EVOLVE:
        training = log.rows(slice(trained))
        evolved = evolving.free_run(training, layout, effort, seed, progress)
        evolved = evolved or evolving.formulas(
            training, layout, _drifting(log, layout), effort, seed
        )
    bank, comparison = bank_for(log, given, evolved, trained, rate, seed)
    if names := _wandering(bank):
        notes.append(f"These wander, so their changes are watched and not their levels: {names}.")

    limit = max(threshold(np.max([one.scores for one in bank], axis=0), rate), 0.1)
    most_repeats = 3 * repeats_in(whole.values[:, len(layout.inputs) :]).max(axis=0) + 10
    about = {"jaxevo": __version__, "effort": effort, "seed": seed, "samples": len(whole.values)}
    finished = evolving.with_all_rows([one.passed.source for one in bank], log, layout)
    final = [replace(one.generator, source=own) for one, own in zip(bank, finished, strict=True)]
    detector = Detector(layout, final, limit, rate, most_repeats, comparison, None, notes, about)
    return _with_signatures(detector, log, labelled) if labelled else detector


def _drifting(log: Log, layout: Layout) -> np.ndarray:
    return drifting(log.values, len(layout.inputs), log.values[:, len(layout.inputs) :])


def _wandering(bank: list[Calibration]) -> str:
    generators = [one.generator for one in bank]
    flags = [
        (one.source.names, one.predictor.is_drifting[one.predictor.inputs :]) for one in generators
    ]
    return ", ".join(dict.fromkeys(name for own in flags for name in itertools.compress(*own)))


def _thinned(log: Log) -> Log:
    """Of a very long log, stretches from all over it."""
    most = max(_MOST_NUMBERS // log.values.shape[1], 8000)
    if len(log.values) <= most:
        return log
    starts = np.linspace(0, len(log.values) - most // _BLOCKS, _BLOCKS).astype(int)
    return Log.joined([log.rows(slice(start, start + most // _BLOCKS)) for start in starts])


def _with_signatures(detector: Detector, healthy: Log, faults: dict[str, Log]) -> Detector:
    def seen(log: Log) -> tuple[np.ndarray, np.ndarray]:
        found = [(one.score, one.features) for one in detector.stream().findings(log, True)]
        score, features = map(np.concatenate, zip(*found, strict=True))
        return score > detector.threshold, features

    examples = {}
    for name, log in faults.items():
        alarm, features = (
            seen(_thinned(log)) if len(log.values) else (np.zeros(0, bool), np.zeros(0))
        )
        if alarm.sum() >= max(_FEWEST_ALARMS, 2 * detector.false_alarm_rate * len(alarm)):
            examples[name] = features[alarm]
        else:
            detector.notes.append(
                f"The fault {name} raises next to no alarm in its own log, so it cannot be named."
            )
            warnings.warn(detector.notes[-1], DataWarning, stacklevel=3)
    return replace(
        detector, signatures=Signatures.learnt(seen(healthy)[1], examples) if examples else None
    )

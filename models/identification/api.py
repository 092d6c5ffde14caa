"""`identify`."""

import contextlib
from dataclasses import replace
from typing import Any

import numpy as np

from jaxevo.checks import whole_number
from jaxevo.engine.cores import in_float64_on_cpu, on_every_core, without_lapack_threads
from jaxevo.errors import UsageError, look_up
from jaxevo.models.choice import EXACT, front_of, simplest
from jaxevo.models.data.conversion import Conversion
from jaxevo.models.data.excitation import check_information
from jaxevo.models.data.records import Records, experiments, paired, read_records
from jaxevo.models.identification.efforts import EFFORTS, Effort
from jaxevo.models.identification.families import FAMILIES
from jaxevo.models.identification.finals import Finalist, hold_finals
from jaxevo.models.identification.leader import Leader
from jaxevo.models.identification.linear_stage import Stage, fit_linear
from jaxevo.models.identification.packaging import model_of
from jaxevo.models.identification.race import race
from jaxevo.models.identification.scouting import Scout
from jaxevo.models.model import Model
from jaxevo.models.training.workshop import Candidate
from jaxevo.progress import progress_bar
from jaxevo.trees.functions import function_set

# Shares of the work. The linear models seldom need theirs.
_LINEAR, _SCOUTING, _RACING, _FINALS = 0.25, 0.4, 0.45, 0.15
# A front leaves out models with so many times the risk of the linear one.
_POINTLESS, _MOST_LAGS = 4, 50


def identify(
    u: Any,
    y: Any = None,
    family: str = "auto",
    effort: str = "normal",
    seed: int = 0,
    *,
    inputs: Any = None,
    outputs: Any = None,
    time: Any = None,
    sample_time: float | None = None,
    decimate: int = 1,
    functions: Any = None,
    lags: int | None = None,
    progress: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Model:
    """A model of a plant that simulates well, from its logged inputs and outputs.

    Ctrl-C ends the search and returns the best model so far.

    Args:
        u: The inputs, a sample in each row: an array, a list, a Series or a DataFrame; or a list
            of arrays or DataFrames, one for each experiment. With `inputs` and `outputs`, whole
            tables or files instead. Or what `read_records` returned.
        y: The outputs, likewise. NaN marks a missing one.
        family: "auto", "linear", "narx", "state-space", or one kind of network.
        effort: "quick", "normal" or "thorough".
        seed: The same seed gives the same model.
        inputs: The names or numbers of the input columns.
        outputs: Those of the output columns.
        time: See `read_records`.
        sample_time: The time between rows, where the data have no time stamps.
        decimate: Models every so-many-th sample, after a low-pass filter.
        functions: What evolved equations are made of: names, and JAX functions of your own.
        lags: How far back a NARX model may look. By default that follows from the data.
        progress: Whether to show a bar. By default in terminals and notebooks.
        decimal: See `read_table`.
        sheet: See `read_table`.
        encoding: See `read_table`.
    """
    look_up("family", family, dict.fromkeys(["auto", "linear", *FAMILIES]))
    amount, seed = look_up("effort", effort, EFFORTS), whole_number("seed", seed, 0, 2**63)
    decimate = whole_number("decimate", decimate)
    choices = {
        "functions": () if functions is None else function_set(functions),
        "lags": lags if lags is None else whole_number("lags", lags, 1, _MOST_LAGS),
    }
    if any(choices.values()) and family not in ("auto", "narx", *["state-space"] * (not lags)):
        raise UsageError(f"The family {family} takes no {'lags' if lags else 'functions'}.")
    reading = {"decimal": decimal, "sheet": sheet, "encoding": encoding}
    logged = _records(u, y, inputs, outputs, time, sample_time, **reading)
    data = replace(logged, records=[record.decimated(decimate) for record in logged.records])
    check_information(data)

    work = amount.work_for(sum(map(len, data.records)), len(data.outputs))
    about = {"family": family, "effort": effort, "seed": seed}
    flat = np.ndim(experiments(y)[0]) == 1 if y is not None else len(data.outputs) == 1
    with (
        in_float64_on_cpu(),
        without_lapack_threads(),
        progress_bar(work, progress, "Linear models") as move,
    ):
        leader, outcome = Leader(move), None
        # The search may be interrupted, and so may the packing of its result.
        with contextlib.suppress(KeyboardInterrupt):
            outcome = _search(data, decimate, family, amount, work, seed, leader, choices)
            return _packed(*outcome, data, flat, about)
        if outcome is None:
            outcome, about["interrupted"] = leader.so_far(), True
            data.note("The search was interrupted. This is the best model so far.")
        return _packed(*outcome, data, flat, about)


def _packed(stage: Stage, front: list[Finalist], chosen: Finalist, *context: Any) -> Model:
    models = list(on_every_core(lambda one: model_of(one, stage, *context), front))
    return models[front.index(chosen)].among(models)


def _records(
    u: Any, y: Any, inputs: Any, outputs: Any, time: Any, step: float | None, **reading: Any
) -> Records:
    if isinstance(u, Records) and y is None and inputs is None and outputs is None:
        return replace(u, notes=list(u.notes), sample_time=u.sample_time or step)
    if y is not None and inputs is None and outputs is None:
        return paired(u, y, step, time)
    if y is None and inputs is not None and outputs is not None:
        return read_records(u, inputs, outputs, time=time, sample_time=step, **reading)
    raise UsageError("Give either u and y, or a table with both inputs= and outputs=.")


def _search(
    data: Records,
    decimate: int,
    family: str,
    effort: Effort,
    work: float,
    seed: int,
    leader: Leader,
    choices: dict[str, Any],
) -> tuple[Stage, list[Finalist], Finalist]:
    random = np.random.default_rng(seed)
    conversion = Conversion.standardising(data, decimate)
    stage = fit_linear(
        data.records, conversion, random, _LINEAR * work, leader.see, family == "narx"
    )
    leader.settle(stage)
    searches = {
        name: (search, share)
        for name, (search, share, breadth) in FAMILIES.items()
        if name == family or (family == "auto" and effort.breadth >= breadth)
    }
    ranked: list[Candidate] = []
    if searches and not (family == "auto" and stage.is_exact):
        scout = Scout(stage, effort, random, family != "auto", **choices)
        for search, share in searches.values():
            ranked += search(scout, _SCOUTING * work * (1 if scout.insists else share))
            if any(candidate.error < EXACT for candidate in ranked):
                break
        ranked = race(stage.shop, ranked, effort, _RACING * work)
    averaging = family == "auto" and effort.breadth > 0
    linear, *others = hold_finals(stage, ranked, effort, _FINALS * work, random, averaging)
    if family in ("auto", "linear"):
        others = [linear, *others]
    chosen = simplest([one for one in others if one.error <= linear.error] or others)
    useful = [one for one in front_of(others) if one.risk <= _POINTLESS * linear.risk]
    return stage, list(dict.fromkeys([linear, *useful, chosen])), chosen

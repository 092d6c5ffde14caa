"""What the commands of `models/cli.py` do."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import typer

from jaxevo import models
from jaxevo.analysis.pages import picture
from jaxevo.analysis.table_files import TABLE_FORMATS, write_table
from jaxevo.cli import cache
from jaxevo.cli.tables import print_frame
from jaxevo.errors import UsageError, look_up
from jaxevo.files import Output, check_outputs, refuse_inputs
from jaxevo.models import scores
from jaxevo.models.data import columns
from jaxevo.models.data.records import Records
from jaxevo.models.equations.networks import Evolved
from jaxevo.models.model import WARM_UP, Model
from jaxevo.models.options import names_in, time_in

_PICTURES = (".png", ".svg", ".pdf")


def identify(
    files: list[Path],
    inputs: str,
    outputs: str,
    out: Path,
    test: Path | None,
    time: str | None,
    sample_time: float | None,
    decimal: str | None,
    sheet: str | None,
    encoding: str | None,
    overwrite: bool,
    **settings: Any,
) -> None:
    fit_plot = _beside(out, "fit", overwrite)
    drawing = _beside(out, "structure", overwrite)
    check_outputs([Output(out, overwrite), fit_plot, drawing], [*files, test])
    cache.keep_compiled_code()
    reading: dict[str, Any] = {
        "time": time_in(time),
        "decimal": decimal,
        "sheet": sheet,
        "encoding": encoding,
    }
    data = models.read_records(
        files, names_in(inputs), names_in(outputs), sample_time=sample_time, **reading
    )
    unseen = None
    if test:
        unseen = models.read_records(
            test, data.inputs, data.outputs, sample_time=data.sample_time, **reading
        )
    model = models.identify(data, **settings)
    model.save(out, overwrite)
    _print_model(model)
    if unseen:
        _print_scores(model, unseen, test, [1], _warm_up(unseen))
    from jaxevo.models.plots import plot_fit

    shown, title = (unseen, f"On {test}") if unseen else (data, "On the training data")
    _save_figure(plot_fit(model, shown, _warm_up(shown), title), fit_plot)
    _save_figure(model.draw(), drawing)
    typer.echo(f"Wrote {out}, {fit_plot.path} and {drawing.path}.")


def simulate(
    model: Path,
    file: Path,
    out: Path | None,
    warmup: int | None,
    horizon: int | None,
    inputs: str | None,
    outputs: str | None,
    plot: Path | None,
    time: str | None,
    decimal: str | None,
    sheet: str | None,
    encoding: str | None,
    overwrite: bool,
) -> None:
    predictions = Output(out, overwrite, TABLE_FORMATS, "simulate", model) if out else None
    fit_plot = Output(plot, overwrite, _PICTURES, "simulate", model) if plot else None
    check_outputs([predictions, fit_plot], [model, file])
    cache.keep_compiled_code()
    loaded = models.load(model)
    u_names = names_in(inputs) if inputs else list(loaded.inputs)
    y_names = names_in(outputs) if outputs else list(loaded.outputs)
    if (len(u_names), len(y_names)) != (len(loaded.inputs), len(loaded.outputs)):
        raise UsageError(
            f"The model takes {', '.join(loaded.inputs)} and gives {', '.join(loaded.outputs)}."
        )
    table = models.read_table(file, u_names + y_names, decimal, sheet, encoding)
    needs_outputs = bool(outputs or warmup or horizon or plot or not out)
    is_measured = needs_outputs or columns.has_columns(table, y_names)
    data = loaded.no_records()
    positions = [columns.position(table, name) for name in u_names + y_names * is_measured]
    data.add(table, positions[: len(u_names)], positions[len(u_names) :], time_in(time))

    warmup = _warm_up(data) if warmup is None else warmup
    if predictions:
        rows = loaded.respond(data, len(table), warmup, horizon)
        write_table(pd.DataFrame(rows, columns=list(loaded.outputs)), predictions)
    if not out or scores.can_score(data, warmup):
        _print_scores(loaded, data, file, [] if horizon is None else [horizon], warmup)
    if fit_plot:
        from jaxevo.models.plots import plot_fit

        _save_figure(plot_fit(loaded, data, warmup, f"On {file}"), fit_plot)
    if written := [str(path) for path in (out, plot) if path]:
        typer.echo(f"Wrote {' and '.join(written)}.")


def show(model: Path, pick: int | None, out: Path | None, latex: bool, overwrite: bool) -> None:
    loaded = _picked(model, pick)
    _print_model(loaded, latex)
    for note in loaded.notes:
        typer.echo(f"Note: {note}")
    if out:
        drawing = _beside(out, "structure", overwrite)
        refuse_inputs(out, [model])
        check_outputs([drawing], [model])
        loaded.save(out, overwrite)
        _save_figure(loaded.draw(), drawing)
        typer.echo(f"Wrote {out} and {drawing.path}.")


def export(model: Path, out: Path, pick: int | None, overwrite: bool) -> None:
    refuse_inputs(out, [model])
    cache.keep_compiled_code()
    _picked(model, pick).export(out, overwrite)
    typer.echo(f"Wrote {out}.")


def _picked(model: Path, pick: int | None) -> Model:
    loaded = models.load(model)
    return loaded if pick is None else loaded.pick(pick)


def plant(name: str, out: Path, overwrite: bool, fault: list[str] | None, **settings: Any) -> None:
    # A log is data for other commands, so only the very same request may replace it.
    request = f"plant {name} {fault} {sorted(settings.items())}"
    output = Output(out, overwrite, TABLE_FORMATS, request)
    simulator = look_up("plant", name, models.plants.PLANTS)()
    log = simulator.log(faults=[_fault(text) for text in fault or []], **settings)
    write_table(log, output)
    signals = f"--inputs {','.join(simulator.inputs)} --outputs {','.join(simulator.outputs)}"
    typer.echo(f"Wrote {len(log):,} rows to {out}. Its signals are {signals}")


def _fault(text: str) -> "models.plants.Fault":
    if not (
        parts := re.fullmatch(
            r"(\w+)=(stuck|[-+]?[\d.]+(?:e-?\d+)?)(%?)(?:@(\d+)(?:\+(\d+))?)?", text
        )
    ):
        raise UsageError(f"--fault takes leak1=5@200, a1=-20%@200+50 or h2=stuck@200, not {text}.")
    target, size, percent, start, ramp = parts.groups("0")
    mode = "stuck" if size == "stuck" else "gain" if percent else "bias"
    amount = (
        0.0 if mode == "stuck" else pd.to_numeric(size, errors="coerce") / (100 if percent else 1)
    )
    return models.plants.Fault(target, amount, int(start), int(ramp), mode)


def _warm_up(data: Records) -> int:
    return min(WARM_UP, max(len(record.rows) for record in data.records) // 4)


def _beside(model: Path, kind: str, overwrite: bool) -> Output:
    return Output(f"{model}.{kind}.png", overwrite, _PICTURES, kind)


def _save_figure(figure: Any, output: Output) -> None:
    output.write(picture(figure, output.suffix))


def _print_model(model: Model, latex: bool = False) -> None:
    typer.echo(f"{model.describe()}\n")
    if latex or isinstance(model.network, Evolved):
        typer.echo(f"{model.equations().latex if latex else model.equations()}\n")
    if len(front := model.front) > 1:
        front["chosen"] = np.where(front["chosen"], "*", "")
        front["risk"] = front["risk"].map("{:.2%}".format)
        typer.echo("Risk adds to the held-out error how far a model strays on new inputs.")
        print_frame(front.drop(columns="family"))


def _print_scores(model: Model, data: Records, file: Any, horizons: list[int], warmup: int) -> None:
    table = scores.score(model, data, horizons, warmup)
    typer.echo(f"On {file}, after a warm-up of {warmup} samples. Fit is 1 - RMSE / deviation.")
    fits = [name for name in table if name.endswith("fit")]
    table[fits] = table[fits].map("{:.1%}".format)
    print_frame(table.rename(columns=lambda name: name.replace("_", " ")))

"""What the commands of `models/cli.py` do."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import typer

from jaxevo import models
from jaxevo.analysis.tables import as_csv
from jaxevo.cli import cache
from jaxevo.cli.tables import print_frame
from jaxevo.errors import UsageError, look_up
from jaxevo.files import write_new
from jaxevo.models import scores
from jaxevo.models.data import columns
from jaxevo.models.data.records import Records
from jaxevo.models.equations.networks import Evolved
from jaxevo.models.model import WARM_UP, Model
from jaxevo.models.options import check_destination, names_in, table_writer, time_in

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
    overwrite: bool,
    **settings: Any,
) -> None:
    check_destination(out, [*files, test], overwrite)
    cache.keep_compiled_code()
    reading: dict[str, Any] = {"time": time_in(time), "decimal": decimal, "sheet": sheet}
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
    _save_figure(plot_fit(model, shown, _warm_up(shown), title), _beside(out, "fit"))
    _save_figure(model.draw(), _beside(out, "structure"))
    typer.echo(f"Wrote {out}, {_beside(out, 'fit')} and {_beside(out, 'structure')}.")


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
    overwrite: bool,
) -> None:
    cache.keep_compiled_code()
    loaded = models.load(model)
    write = out and table_writer(out, loaded.outputs, [model, file], overwrite)
    if plot:
        look_up("picture format", plot.suffix.lower(), dict.fromkeys(_PICTURES))
    u_names = names_in(inputs) if inputs else list(loaded.inputs)
    y_names = names_in(outputs) if outputs else list(loaded.outputs)
    if (len(u_names), len(y_names)) != (len(loaded.inputs), len(loaded.outputs)):
        raise UsageError(
            f"The model takes {', '.join(loaded.inputs)} and gives {', '.join(loaded.outputs)}."
        )
    table = models.read_table(file, u_names + y_names, decimal, sheet)
    needs_outputs = bool(outputs or warmup or horizon or plot or not out)
    is_measured = needs_outputs or columns.has_columns(table, y_names)
    data = loaded.no_records()
    positions = [columns.position(table, name) for name in u_names + y_names * is_measured]
    data.add(table, positions[: len(u_names)], positions[len(u_names) :], time_in(time))

    warmup = _warm_up(data) if warmup is None else warmup
    if write:
        write(loaded.respond(data, len(table), warmup, horizon))
    if not out or scores.can_score(data, warmup):
        _print_scores(loaded, data, file, [] if horizon is None else [horizon], warmup)
    if plot:
        from jaxevo.models.plots import plot_fit

        _save_figure(plot_fit(loaded, data, warmup, f"On {file}"), plot)
    if written := [str(path) for path in (out, plot) if path]:
        typer.echo(f"Wrote {' and '.join(written)}.")


def show(model: Path, pick: int | None, out: Path | None, latex: bool, overwrite: bool) -> None:
    loaded = _picked(model, pick)
    _print_model(loaded, latex)
    for note in loaded.notes:
        typer.echo(f"Note: {note}")
    if out:
        loaded.save(out, overwrite)
        _save_figure(loaded.draw(), _beside(out, "structure"))
        typer.echo(f"Wrote {out} and {_beside(out, 'structure')}.")


def export(model: Path, out: Path, pick: int | None, overwrite: bool) -> None:
    check_destination(out, [model], overwrite=True)
    cache.keep_compiled_code()
    _picked(model, pick).export(out, overwrite)
    typer.echo(f"Wrote {out}.")


def _picked(model: Path, pick: int | None) -> Model:
    loaded = models.load(model)
    return loaded if pick is None else loaded.pick(pick)


def plant(name: str, out: Path, overwrite: bool, fault: list[str] | None, **settings: Any) -> None:
    simulator = look_up("plant", name, models.plants.PLANTS)()
    log = simulator.log(faults=[_fault(text) for text in fault or []], **settings)
    write_new(out, as_csv(log).encode(), overwrite)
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


def _beside(model: Path, kind: str) -> Path:
    return model.with_name(f"{model.name}.{kind}.png")


def _save_figure(figure: Any, path: Path) -> None:
    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:].lower(), dpi=120)
    write_new(path, picture.getvalue(), overwrite=True)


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

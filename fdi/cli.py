"""The options of `jaxevo monitor`. Nothing heavy loads here."""

from pathlib import Path
from typing import Annotated

import typer

from jaxevo.models.cli import (
    TABLE_ENDINGS,
    Decimal,
    Effort,
    Encoding,
    Overwrite,
    Progress,
    Seed,
    Sheet,
    Time,
    option,
)

monitor = typer.Typer(
    no_args_is_help=True, help="Fit a fault detector to healthy logs, and run it."
)


@monitor.command()
def fit(
    files: Annotated[list[Path], typer.Argument(help="Logs of the plant while it was well.")],
    out: Annotated[Path, option("The detector's file.")],
    inputs: Annotated[str | None, option("The columns that drive the plant.", "LIST")] = None,
    outputs: Annotated[str | None, option("Those to watch; by default all others.", "LIST")] = None,
    ignore: Annotated[str | None, option("Columns to leave out, such as labels.", "LIST")] = None,
    fault: Annotated[
        list[str] | None, option("A log that shows a known fault. May be repeated.", "NAME=FILE")
    ] = None,
    false_alarm_rate: Annotated[float, typer.Option(help="As a share of healthy samples.")] = 0.01,
    generators: Annotated[str, typer.Option(help="auto, or linear to evolve none.")] = "auto",
    effort: Effort = "quick",
    seed: Seed = 0,
    time: Time = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    overwrite: Overwrite = False,
    progress: Progress = None,
) -> None:
    """Fit a detector to healthy logs."""
    options = locals()
    from jaxevo.fdi import commands

    commands.fit(**options)


@monitor.command()
def run(
    detector: Annotated[Path, typer.Argument(help="What `jaxevo monitor fit --out` wrote.")],
    file: Annotated[Path, typer.Argument(help="A log with the same columns.")],
    out: Annotated[
        Path | None, option(f"Score, alarm and suspect for each row: {TABLE_ENDINGS}.")
    ] = None,
    report: Annotated[Path | None, option("An HTML page with signals and episodes.")] = None,
    time: Time = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    overwrite: Overwrite = False,
) -> None:
    """Look for faults in a log."""
    options = locals()
    from jaxevo.fdi import commands

    commands.run(**options)

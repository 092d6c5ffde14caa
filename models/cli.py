"""The options of the commands for models. Nothing heavy loads here."""

from pathlib import Path
from typing import Annotated, Any

import typer

TABLE_ENDINGS = ".csv, .tsv, .xlsx or .parquet"


def option(text: str, kind: str | None = None) -> Any:
    return typer.Option(help=text, metavar=kind, show_default=False)


Time = Annotated[
    str | None,
    option("The column of time stamps, or none. By default found by what it holds.", "COLUMN"),
]
Decimal = Annotated[str | None, option("The decimal mark, if the file leaves it open.", ".|,")]
Sheet = Annotated[str | None, option("The sheet of a workbook.", "NAME")]
Encoding = Annotated[
    str | None, option("That of a text file, if not UTF-8, UTF-16 or Windows-1252.", "NAME")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an existing file.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Effort = Annotated[str, typer.Option(help="quick, normal or thorough.")]
Progress = Annotated[bool | None, option("By default shown in a terminal.")]
ModelFile = Annotated[Path, typer.Argument(help="What `jaxevo identify --out` wrote.")]


def identify(
    files: Annotated[
        list[Path], typer.Argument(help="A log for each experiment: CSV, Parquet, Excel or MAT.")
    ],
    inputs: Annotated[str, option("Column names, or numbers from 1, such as q1,q2.", "LIST")],
    outputs: Annotated[str, option("Likewise, such as h1,h2.", "LIST")],
    out: Annotated[Path, option("The model's file. Its plots are written beside it.")],
    family: Annotated[
        str, typer.Option(help="auto, linear, narx, state-space, recurrent, dmlp, cascade or dgnn.")
    ] = "auto",
    effort: Effort = "normal",
    test: Annotated[Path | None, option("A log that is only scored, never fitted.")] = None,
    seed: Seed = 0,
    time: Time = None,
    sample_time: Annotated[float | None, option("For logs without time stamps.")] = None,
    decimate: Annotated[int, typer.Option(help="Filter, and model every n-th sample.")] = 1,
    functions: Annotated[
        str | None, option("What equations are made of, such as '+,*,/,sqrt'.", "LIST")
    ] = None,
    lags: Annotated[int | None, option("How far back a NARX equation may look.")] = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    overwrite: Overwrite = False,
    progress: Progress = None,
) -> None:
    """Find a model of a plant in its logs. Ctrl-C keeps the best so far."""
    options = locals()
    from jaxevo.models import commands

    commands.identify(**options)


def simulate(
    model: ModelFile,
    file: Annotated[Path, typer.Argument(help="A log with the inputs, and perhaps the outputs.")],
    out: Annotated[
        Path | None, option(f"A column per output, a row per row: {TABLE_ENDINGS}.")
    ] = None,
    warmup: Annotated[
        int | None,
        option("How many measured outputs fix the initial state; 50 if the log has any."),
    ] = None,
    horizon: Annotated[
        int | None, option("Predict so many steps ahead, in place of the free run.")
    ] = None,
    inputs: Annotated[str | None, option("The columns, if named otherwise.", "LIST")] = None,
    outputs: Annotated[str | None, option("Likewise.", "LIST")] = None,
    plot: Annotated[Path | None, option("A picture of the fit and its errors.")] = None,
    time: Time = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    overwrite: Overwrite = False,
) -> None:
    """Run a model on a log's inputs, and score it where the log has the outputs."""
    options = locals()
    from jaxevo.models import commands

    commands.simulate(**options)


def show(
    model: ModelFile,
    pick: Annotated[int | None, option("Take this point of the front instead.")] = None,
    out: Annotated[Path | None, option("Save that model here, and draw it.")] = None,
    latex: Annotated[bool, typer.Option("--latex", help="Give equations in LaTeX.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Describe a model and the simpler and larger ones that were found with it."""
    options = locals()
    from jaxevo.models import commands

    commands.show(**options)


def export(
    model: ModelFile,
    out: Annotated[Path, option("NAME.py for NumPy, or NAME.c for C99.")],
    pick: Annotated[int | None, option("Take this point of the front instead.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a model as code that runs without jaxevo."""
    options = locals()
    from jaxevo.models import commands

    commands.export(**options)


def plant(
    name: Annotated[
        str,
        typer.Argument(
            help="narendra, cubic, two-tank, three-tank, three-tank-closed, bioreactor or motor."
        ),
    ],
    out: Annotated[Path, option(f"The log: {TABLE_ENDINGS}.")],
    samples: Annotated[int, typer.Option(help="How many rows.")] = 1000,
    signal: Annotated[
        str | None, option("steps, prbs, multisine, white-noise, mixed or two-sines.")
    ] = None,
    noise: Annotated[float, typer.Option(help="The deviation of the measurement noise.")] = 0.0,
    fault: Annotated[
        list[str] | None,
        option(
            "leak1=5@200 adds from row 200, a1=-20%@200+50 grows over 50, or h2=stuck@200.", "FAULT"
        ),
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Write the log of a simulated plant."""
    options = locals()
    from jaxevo.models import commands

    commands.plant(**options)


COMMANDS = (identify, simulate, show, export, plant)

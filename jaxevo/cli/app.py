"""The `jaxevo` program."""

import importlib
import sys
import warnings
from typing import Annotated

import typer

from jaxevo import __version__
from jaxevo.cli import listing, report, sweep
from jaxevo.errors import UsageError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command("sweep", context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(
    sweep.command
)
app.command("report")(report.command)
app.command("list")(listing.command)
# By name, since the engine imports nothing from the packages above it.
for command in importlib.import_module("jaxevo.models.cli").COMMANDS:
    app.command()(command)
app.add_typer(importlib.import_module("jaxevo.fdi.cli").monitor, name="monitor")


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"jaxevo {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Batched evolution in JAX: many searches at once, and models and detectors from logs."""


def main() -> None:
    """Runs the program; a user's mistake ends it with one message and no traceback."""
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app(prog_name="jaxevo")
    except (UsageError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, UsageError) else 1)

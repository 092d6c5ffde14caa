"""What `jaxevo sweep` does once its options are read."""

import signal
import time
from pathlib import Path
from typing import Any

import pandas as pd
import typer

from jaxevo.analysis.summary import Tally
from jaxevo.analysis.tables import readable
from jaxevo.cli.cache import keep_compiled_code
from jaxevo.cli.tables import print_table
from jaxevo.errors import UsageError
from jaxevo.files import Output
from jaxevo.sweeps.grid import Grid
from jaxevo.sweeps.hosts import is_first_host
from jaxevo.sweeps.plan import Plan
from jaxevo.sweeps.running import carry_out, revision_for

PLOT = "summary.png"


def run_and_summarize(
    runs: Any = 100,
    cases: Any = None,
    trace: Any = None,
    stride: Any = 1,
    out: Path | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> None:
    """As `jaxevo.sweep`, but it keeps only the summary in memory."""
    began = time.perf_counter()
    keep_compiled_code()
    first = {name: settings.pop(name, None) for name in ("algorithm", "problem")}
    plan = Plan.of(
        Grid.of(first | settings, cases), runs, trace, stride, revision=revision_for(out)
    )
    if plan.traces and out is None:
        raise UsageError("Traces are only stored, so --trace needs --out.")
    tally = Tally.for_sweep(plan.manifest)
    # Schedulers announce the end of a job with SIGTERM.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        carry_out(plan, tally.add_rows, out, progress)
    except KeyboardInterrupt:
        typer.echo(
            f"Stopped. The same command resumes from {out}." if out else "Stopped.", err=True
        )
        raise typer.Exit(130) from None
    except OSError as error:
        raise OSError(f"{error}. What was stored is safe, and the same command resumes.") from error
    finally:
        signal.signal(signal.SIGTERM, previous)
    if not is_first_host():
        return
    table = tally.table()
    _print_summary(table)
    seconds, device = time.perf_counter() - began, plan.manifest.produced_by["device"]
    typer.echo(f"{plan.manifest.size * plan.runs:,} runs in {seconds:.1f} s on {device}.")
    if out is not None:
        _save_plot(table, out)
        typer.echo(f"Results are in {out}. For tests and more plots: jaxevo report {out}")


def _save_plot(table: pd.DataFrame, folder: Path) -> None:
    from jaxevo.analysis.pages import picture
    from jaxevo.analysis.plots import plot

    output = Output(folder / PLOT, suffixes=[".png"], kind="sweep")
    # The user did not name this file, so it is no reason to refuse the sweep.
    if output.is_taken:
        typer.echo(f"{output.path} may be yours, and is kept. Delete it to get the new plot.")
    else:
        output.write(picture(plot(table)))
        typer.echo(f"Wrote {output.path}.")


def _print_summary(table: pd.DataFrame) -> None:
    shown = readable(table, brief=True)
    print_table(list(shown.columns), shown.to_numpy().tolist(), justify="right")
    failures = " The mean counts a failed run at its limit." * ("success_rate" in table)
    typer.echo(f"Brackets are 95% intervals.{failures}")
    if "never_finite" in table:
        typer.echo(
            f"{table.never_finite.sum():,} runs never saw a finite value: "
            "the objective was NaN or infinite at every point they tried."
        )

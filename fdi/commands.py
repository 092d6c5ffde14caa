"""What the commands of `fdi/cli.py` do."""

from pathlib import Path
from typing import Any

import typer

from jaxevo import fdi
from jaxevo.analysis.pages import PAGE_FORMATS
from jaxevo.analysis.table_files import TABLE_FORMATS, write_table
from jaxevo.cli import cache
from jaxevo.cli.tables import print_frame
from jaxevo.errors import UsageError
from jaxevo.files import Output, check_outputs
from jaxevo.models.data.files import read_table
from jaxevo.models.options import names_in, time_in

_MOST_EPISODES = 20


def fit(
    files: list[Path],
    out: Path,
    inputs: str | None,
    outputs: str | None,
    ignore: str | None,
    fault: list[str] | None,
    time: str | None,
    overwrite: bool,
    **settings: Any,
) -> None:
    faults: dict[str, list[Path]] = {}
    for given in fault or []:
        name, _, file = given.partition("=")
        if not (name and file):
            raise UsageError(f"--fault takes NAME=FILE, as in leak=leak.csv, not {given}.")
        faults.setdefault(name, []).append(Path(file))
    fault_logs = [file for logs in faults.values() for file in logs]
    check_outputs([Output(out, overwrite)], [*files, *fault_logs])
    cache.keep_compiled_code()
    chosen = {"inputs": inputs, "outputs": outputs, "ignore": ignore}
    settings |= {role: names_in(text) for role, text in chosen.items() if text}
    detector = fdi.fit_detector(files, faults=faults, time=time_in(time), **settings)
    detector.save(out, overwrite)
    typer.echo(f"{detector.describe()}\n\nThe share of synthetic faults that each generator found:")
    print_frame(detector.candidates.round(2).set_index("generator"))
    typer.echo(f"Wrote {out}.")


def run(
    detector: Path,
    file: Path,
    out: Path | None,
    report: Path | None,
    time: str | None,
    decimal: str | None,
    sheet: str | None,
    encoding: str | None,
    overwrite: bool,
) -> None:
    alarm_table = Output(out, overwrite, TABLE_FORMATS, "monitor", detector) if out else None
    page = Output(report, overwrite, PAGE_FORMATS, "monitor", detector) if report else None
    check_outputs([alarm_table, page], [detector, file])
    cache.keep_compiled_code()
    loaded = fdi.load(detector)
    table = read_table(file, loaded.layout.names, decimal, sheet, encoding)
    outcome = loaded.stream(time_in(time)).review(table, with_residuals=bool(page))
    alarms = outcome.in_table_order()
    if alarm_table:
        write_table(alarms[["score", "alarm", "suspect"]].astype({"alarm": int}), alarm_table)
    if page:
        from jaxevo.fdi.detection.report import Review

        page.write(Review.of_outcome(loaded, table, outcome).as_page())

    typer.echo(loaded.summary(alarms))
    has_time = outcome.samples.clock is not None
    episodes = loaded.episodes(outcome.alarms.set_axis(outcome.alarms.index.astype(str)))
    if len(episodes):
        shown = episodes.nlargest(_MOST_EPISODES, "alarms").sort_index()
        names = {} if has_time else {"start": "first line", "end": "last line"}
        print_frame(shown.drop(columns=["first_row", "last_row"]).rename(columns=names))
    if written := [str(path) for path in (out, report) if path]:
        typer.echo(f"Wrote {' and '.join(written)}.")

"""`jaxevo report`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(help="What `jaxevo sweep --out` wrote.")],
    out: Annotated[
        Path | None, typer.Option(help="The page; by default report.html in the folder.")
    ] = None,
    table: Annotated[
        list[Path] | None,
        typer.Option(help="Also write the summary: .csv, .tsv, .xlsx, .parquet or .tex."),
    ] = None,
    tests: Annotated[
        list[Path] | None, typer.Option(help="Also write the pairwise tests, likewise.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an existing file.")
    ] = False,
) -> None:
    """Write one HTML page with a sweep's summary, pairwise tests and plots."""
    import jaxevo as je
    from jaxevo.analysis.pages import PAGE_FORMATS
    from jaxevo.analysis.report import compared_axis, report_page
    from jaxevo.analysis.table_files import RESULT_FORMATS, write_results
    from jaxevo.cli.cache import keep_compiled_code
    from jaxevo.files import Output, check_outputs
    from jaxevo.sweeps.store import parts_of

    page = Output(out or folder / "report.html", overwrite, PAGE_FORMATS, "report", folder)
    summaries = [Output(path, overwrite, RESULT_FORMATS, "summary", folder) for path in table or ()]
    comparisons = [Output(path, overwrite, RESULT_FORMATS, "tests", folder) for path in tests or ()]
    outputs = [page, *summaries, *comparisons]
    check_outputs(outputs, parts_of(folder))
    keep_compiled_code()
    results = je.load(folder)
    for output in comparisons:
        write_results(je.compare(results, compared_axis(results) or "algorithm"), output)
    for output in summaries:
        write_results(je.summarize(results), output)
    page.write(report_page(results, title=folder.resolve().name))
    typer.echo(f"Wrote {', '.join(str(output.path) for output in outputs)}.")

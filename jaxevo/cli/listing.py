"""`jaxevo list`."""

import inspect
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from jaxevo.errors import look_up

Listing = tuple[list[str], list[list[str]]]


def command(
    kind: Annotated[
        str,
        typer.Argument(help="algorithms, problems, traces, or a kind of operator; by default all."),
    ] = "",
) -> None:
    """List the names that a sweep takes."""
    from jaxevo.cli.tables import print_table

    listings = _listings()
    for headers, rows in [look_up("kind", kind, listings)] if kind else listings.values():
        print_table(headers, rows)


def _listings() -> dict[str, Listing]:
    from jaxevo.algorithms import ALGORITHMS
    from jaxevo.algorithms.settings import NAMED_OPERATORS
    from jaxevo.engine.measures import MEASURES
    from jaxevo.engine.traces import TRACES
    from jaxevo.operators.recombination import RECOMBINATIONS
    from jaxevo.problems import LANDSCAPES
    from jaxevo.problems.tradeoffs import TRADEOFFS
    from jaxevo.sweeps.builders import keywords

    algorithms = [
        [name, _first_line(make), ", ".join(sorted(keywords(make)))]
        for name, make in ALGORITHMS.items()
    ]
    problems = [
        [
            name,
            known.equation,
            "max" if known.maximize else "min",
            f"{known.dim}" + " only" * (known.dims[0] == known.dims[1]),
            "[{:g}, {:g}]".format(*known.domain),
            known.success,
            ", ".join(sorted(keywords(known.surface) - {"dim"})),
        ]
        for name, known in LANDSCAPES.items()
    ]
    for name, suite in TRADEOFFS.items():
        space = suite().space
        direction = f"min of {space.objective_shape[0]}"
        problems.append([name, "", direction, str(space.dim), "", "", "objectives, reference"])
    return {
        "algorithms": (["algorithm", "", "settings"], algorithms),
        "problems": (["problem", "eq.", "", "dim", "domain", "success", "settings"], problems),
        **{kind: _described(kind, named) for kind, named in NAMED_OPERATORS.items()},
        "recombination": (["recombination", ""], [list(pair) for pair in RECOMBINATIONS.items()]),
        "measures": _described("measure", MEASURES),
        "traces": _described("trace", TRACES),
    }


def _described(header: str, named: Mapping[str, Any]) -> Listing:
    return [header, ""], [[name, _first_line(thing)] for name, thing in named.items()]


def _first_line(thing: Any) -> str:
    return (inspect.getdoc(thing) or "").partition("\n")[0]

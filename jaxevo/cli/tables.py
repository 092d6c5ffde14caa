"""Tables in a terminal."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from rich import box
from rich.console import Console
from rich.table import Column, Table


def print_table(
    headers: Sequence[str],
    rows: Iterable[Sequence[str]],
    justify: Literal["left", "right"] = "left",
) -> None:
    columns = (Column(header, justify=justify, overflow="fold") for header in headers)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 10_000
    console.print(table)
    console.print()


def print_frame(table: Any) -> None:
    """A DataFrame with its index."""
    shown = table.reset_index().map(lambda v: f"{v:.4g}" if isinstance(v, float) else str(v))
    print_table(list(shown.columns), shown.to_numpy().tolist())

"""The progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console


@contextmanager
def progress_bar(total: float, show: bool | None, title: str) -> Iterator[Callable[..., None]]:
    """Gives the function that moves the bar, and that may give it a new title.

    By default it shows in terminals and notebooks.
    """
    console = Console(stderr=True)
    if show is None:
        show = console.is_terminal or console.is_jupyter
    if not show:
        yield lambda *_: None
        return
    columns = (
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        bars.TimeRemainingColumn(),
    )
    with bars.Progress(*columns, console=console, refresh_per_second=4) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done, title=None: bar.update(task, advance=done, description=title)
        bar.update(task, completed=total)

"""The scores that a search has paid for."""

import json
import math
import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxevo.checks import whole_number
from jaxevo.errors import UsageError
from jaxevo.files import refuse_misleading_name, write_atomically
from jaxevo.progress import progress_bar

FORMAT, FORMAT_VERSION = "jaxevo-search", 1


@dataclass(frozen=True, eq=False)
class Visit:
    """A node with its score, the visit that led to it, and whatever else its evaluation gave."""

    node: Any
    score: float
    parent: "Visit | None" = None
    payload: Any = None

    @property
    def path(self) -> list["Visit"]:
        """The visits from a start to this one."""
        visits = [self]
        while visits[-1].parent is not None:
            visits.append(visits[-1].parent)
        return visits[::-1]


Evaluate = Callable[[list[Any], list[Visit | None]], Sequence[Any]]


class Ledger:
    """Scores each node once, within a budget.

    Args:
        evaluate: Takes a list of nodes and a list of their parents' visits. For each node it
            returns a score, or a score and a payload, such as weights for its children to start
            from. NaN counts as the worst score.
        budget: The most nodes to score.
        out: A file that keeps the scores, and payloads, which must then be JSON data. The same
            search with the same file retraces its steps for free and goes on. Nodes are recognised
            by their `repr`.
        about: JSON data that describe the evaluation. A file made under others is refused.
        progress: Whether to show a bar. By default in terminals and notebooks.
    """

    def __init__(
        self,
        evaluate: Evaluate,
        budget: int,
        out: str | os.PathLike[str] | None = None,
        about: Any = None,
        progress: bool | None = None,
    ) -> None:
        self._evaluate, self._progress = evaluate, progress
        self.budget = whole_number("budget", budget)
        self.visits: dict[Hashable, Visit] = {}
        self._move_bar: Callable[..., None] = lambda *_: None
        self._file = None if out is None else Path(out).expanduser()
        self._stored = {} if self._file is None else _opened(self._file, about)

    @property
    def is_spent(self) -> bool:
        return len(self.visits) >= self.budget

    @property
    def best(self) -> Visit:
        return min(self.visits.values(), key=lambda visit: visit.score)

    @contextmanager
    def searching(self, title: str) -> Iterator[None]:
        with progress_bar(self.budget - len(self.visits), self._progress, title) as self._move_bar:
            yield

    def visit(self, moves: Sequence[tuple[Hashable, Visit | None]]) -> list[Visit]:
        """The visits of these nodes, each given with its parent, as far as the budget goes."""
        fresh: dict[Hashable, Visit | None] = {}
        for node, parent in moves:
            if node not in self.visits and len(self.visits) + len(fresh) < self.budget:
                fresh.setdefault(node, parent)
        owed = [node for node in fresh if repr(node) not in self._stored]
        outcomes = dict(zip(owed, self._scored(owed, [fresh[node] for node in owed]), strict=True))
        for node, parent in fresh.items():
            score, payload = outcomes[node] if node in outcomes else self._stored[repr(node)]
            self.visits[node] = Visit(node, score, parent, payload)
        self._move_bar(len(fresh))
        return [self.visits[node] for node, _ in moves if node in self.visits]

    def _scored(self, nodes: list[Any], parents: list[Visit | None]) -> list[tuple[float, Any]]:
        results = list(self._evaluate(nodes, parents)) if nodes else []
        if len(results) != len(nodes):
            raise UsageError(f"evaluate gave {len(results)} scores for {len(nodes)} nodes.")
        pairs = (result if isinstance(result, tuple) else (result, None) for result in results)
        outcomes = [(math.inf if math.isnan(s) else float(s), payload) for s, payload in pairs]
        if self._file is not None and nodes:
            lines = [json.dumps([repr(n), *o]) + "\n" for n, o in zip(nodes, outcomes, strict=True)]
            with self._file.open("a") as file:
                file.writelines(lines)
        return outcomes


def _opened(file: Path, about: Any) -> dict[str, tuple[float, Any]]:
    header = json.dumps({"format": FORMAT, "format_version": FORMAT_VERSION, "about": about})
    if not file.exists():
        if file.suffix.lower() not in (".json", ".txt"):
            refuse_misleading_name(file)
        write_atomically(file, lambda opened: opened.write(f"{header}\n".encode()))
    content = file.read_bytes()
    first, *lines = content.split(b"\n")
    if first != header.encode() or not lines:
        raise UsageError(
            f"{file} holds no scores of a search with these settings. Choose another file."
        )
    try:
        stored = {
            node: (float(score), payload) for node, score, payload in map(json.loads, lines[:-1])
        }
    except (ValueError, TypeError) as error:
        raise UsageError(f"{file} is damaged: {error}") from error
    # What follows the last line break is half a line that a kill left.
    os.truncate(file, len(content) - len(lines[-1]))
    return stored

"""Fills the two references in the site from the code."""

import inspect
import re
import subprocess
import sys

import jaxevo as je


def _defined_in(kind: str) -> dict[str, object]:
    """The operators in one module of `je.operators`."""
    module = getattr(je.operators, kind)
    return {
        name: operator
        for name, operator in inspect.getmembers(module, inspect.isclass)
        if operator.__module__ == module.__name__ and not name.startswith("_")
    }


_GROUPS = {
    "je": je,
    "je.algorithms": {make.__name__: make for make in je.algorithms.ALGORITHMS.values()},
    **{f"je.{name}": getattr(je, name) for name in ("problems", "plots", "trees", "search")},
    **{f"je.operators.{name}": _defined_in(name) for name in je.operators.__all__},
    "models": je.models,
    "models.plants": je.models.plants,
    "fdi": je.fdi,
}


def _names() -> str:
    parts = []
    for title, group in _GROUPS.items():
        things = group if isinstance(group, dict) else {n: getattr(group, n) for n in group.__all__}
        parts.append(f"## `{title}`")
        parts += [
            f"::: {own.__module__}.{own.__name__}"
            for own in things.values()
            if inspect.isclass(own) or inspect.isfunction(own)
        ]
    return "\n\n".join(parts)


def _options() -> str:
    command = [sys.executable, "-m", "typer", "jaxevo.cli.app", "utils", "docs", "--name", "jaxevo"]
    return re.sub(r"^# ", "## ", subprocess.check_output(command, text=True), flags=re.M)


def on_page_markdown(markdown: str, **_: object) -> str:
    for mark, fill in {"<!-- names -->": _names, "<!-- options -->": _options}.items():
        markdown = markdown.replace(mark, fill()) if mark in markdown else markdown
    return markdown

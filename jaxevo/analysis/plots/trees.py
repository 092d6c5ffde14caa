"""A drawing of trees."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from matplotlib.axes import Axes

from jaxevo.trees.symbolic import Node

_SIGNS = {"*": "\N{MULTIPLICATION SIGN}", "/": "\N{DIVISION SIGN}"}


def leaf_count(trees: Sequence[Node]) -> int:
    return sum(leaf_count(tree.operands) or 1 for tree in trees)


def draw_trees(
    panel: Axes, trees: Sequence[Node], roots: Sequence[str], leaves: Sequence[str]
) -> None:
    """Side by side, each under its name in `roots`. `leaves` names the variables."""
    columns, count = itertools.count(), leaf_count(trees)
    upright = 90 * (count * max(map(len, leaves)) > 100)

    def label(place: tuple[float, float], text: str, **style: Any) -> None:
        panel.text(*place, text, ha="center", va="center", size="small", **style)

    def draw(node: Node, depth: int) -> tuple[float, float]:
        operands = [(own, draw(own, depth + 1)) for own in _operands(node)]
        across = [place[0] for _, place in operands] or [next(columns)]
        here = (min(across) + max(across)) / 2, -depth
        for own, place in operands:
            link(here, place, own.gain)
        box = {
            "boxstyle": "round",
            "facecolor": "white" if operands else "0.92",
            "edgecolor": "0.4",
        }
        if isinstance(node.symbol, int):
            label(here, [*leaves, "1"][node.symbol], bbox=box, rotation=upright)
        else:
            label(here, _SIGNS.get(node.symbol.name, node.symbol.name), bbox=box)
        return here

    def link(upper: tuple[float, float], lower: tuple[float, float], gain: float | None) -> None:
        panel.plot(*zip(upper, lower, strict=True), color="0.6", linewidth=1, linestyle="-")
        if gain is not None:
            place = 0.7 * lower[0] + 0.3 * upper[0], lower[1] + 0.4
            label(place, f"{gain:.3g}", color="C0", bbox={"color": "white", "pad": 0.5})

    for tree, name in zip(trees, roots, strict=True):
        root = draw(tree, 1)
        link((root[0], 0), root, tree.gain)
        label((root[0], 0.12), name, weight="bold")
    panel.margins(0.06, 0.12)
    panel.axis("off")


def _operands(node: Node) -> Iterator[Node]:
    """Those of a sum of sums, or a product of products, together."""
    for own in node.operands:
        is_joined = own.symbol == node.symbol and getattr(own.symbol, "name", "") in ("+", "*")
        yield from _operands(own) if is_joined else [own]

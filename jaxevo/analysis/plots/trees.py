"""A drawing of trees."""

import itertools
from collections.abc import Iterator, Sequence

from matplotlib.axes import Axes

from jaxevo.trees.symbolic import Node

_SIGNS = {"*": "\N{MULTIPLICATION SIGN}", "/": "\N{DIVISION SIGN}"}


def height_for(trees: Sequence[Node]) -> float:
    """In inches."""
    return min(max(4.8, 0.8 + 0.24 * _leaf_count(trees)), 60)


def _leaf_count(trees: Sequence[Node]) -> int:
    return sum(_leaf_count(tree.operands) or 1 for tree in trees)


def draw_trees(
    panel: Axes, trees: Sequence[Node], roots: Sequence[str], leaves: Sequence[str]
) -> None:
    """From left to right, each after its name in `roots`. `leaves` names the variables."""
    rows = itertools.count()

    def draw(node: Node, depth: int) -> float:
        """Gives the node's height."""
        heights = [draw(own, depth + 1) for own in _operands(node)] or [-next(rows)]
        height = (heights[0] + heights[-1]) / 2
        panel.plot([depth - 1, depth], [height] * 2, "-", color="0.6", linewidth=1)
        panel.plot([depth] * 2, [heights[0], heights[-1]], "-", color="0.6", linewidth=1)
        if node.gain is not None:
            panel.text(
                depth - 0.5,
                height,
                f"{node.gain:.3g}",
                color="C0",
                ha="center",
                va="bottom",
                size="small",
            )
        if isinstance(node.symbol, int):
            text, side, fill = [*leaves, "1"][node.symbol], "left", "0.92"
        else:
            text, side, fill = _SIGNS.get(node.symbol.name, node.symbol.name), "center", "white"
        box = {"boxstyle": "round,pad=0.2", "facecolor": fill, "edgecolor": "0.4"}
        panel.text(depth, height, text, ha=side, va="center", size="small", bbox=box)
        return height

    for tree, name in zip(trees, roots, strict=True):
        panel.text(0, draw(tree, 1), f"{name} ", ha="right", va="center", weight="bold")
    panel.margins(0.12, 0.04)
    panel.axis("off")


def _operands(node: Node) -> Iterator[Node]:
    """Those of a sum of sums, or a product of products, together."""
    for own in node.operands:
        is_joined = own.symbol == node.symbol and getattr(own.symbol, "name", "") in ("+", "*")
        yield from _operands(own) if is_joined else [own]

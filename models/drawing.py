"""A picture of a model's network, and of the front that it was chosen from."""

import functools
import textwrap
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from jaxevo.analysis.plots.canvas import drawing, spans_decades, use_log_scale
from jaxevo.analysis.plots.trees import draw_trees, height_for
from jaxevo.models.equations.formulas import labelled_trees
from jaxevo.models.equations.networks import Evolved
from jaxevo.models.networks import DGNN, MLP, Cascade, Ensemble, Network, Recurrent
from jaxevo.models.networks.dgnn import GAUSSIAN

if TYPE_CHECKING:
    from jaxevo.models.model import Model

_KEY = "Lines are weights: blue above zero, orange below. A number is a filter's order."


class Wiring(NamedTuple):
    """Columns of labelled nodes after the inputs, and for each the weights into it.

    Attributes:
        links: (source column, target column, weights), where column 0 holds the inputs.
    """

    columns: list[list[str]]
    links: list[tuple[int, int, np.ndarray]]


@functools.singledispatch
def wiring(network: Network, params: dict[str, np.ndarray]) -> Wiring:
    """A network of an unknown kind is one box."""
    links = [(0, 1, np.ones((network.fan_in, 1))), (1, 2, np.ones((1, network.outputs)))]
    return Wiring([["f"], [""] * network.outputs], links)


def _orders(params: dict[str, np.ndarray], layer: str) -> list[str]:
    units = params[f"{layer}_weights"].shape[1]
    if f"{layer}_taps" not in params:
        return [""] * units
    is_used = (params[f"{layer}_taps"][1:] != 0) | (params.get(f"{layer}_poles", 0) != 0)
    return [str(np.flatnonzero(column).max(initial=-1) + 1) for column in is_used.T]


@wiring.register
def _layered(network: MLP, params: dict[str, np.ndarray]) -> Wiring:
    names = network.layer_names
    links = [(i, i + 1, params[f"{name}_weights"]) for i, name in enumerate(names)]
    return Wiring([_orders(params, name) for name in names], links)


@wiring.register
def _cascade(network: Cascade, params: dict[str, np.ndarray]) -> Wiring:
    names, links = [*(f"unit{i}" for i in range(network.units)), "output"], []
    for target, name in enumerate(names, 1):
        parts = np.split(params[f"{name}_weights"], network.fan_in + np.arange(target - 1))
        links += [(source, target, part) for source, part in enumerate(parts)]
    return Wiring([_orders(params, name) for name in names], links)


@wiring.register
def _recurrent(network: Recurrent, params: dict[str, np.ndarray]) -> Wiring:
    groups = {"x": [f"x{i + 1}" for i in range(network.states)], "w": ["tanh"] * network.neurons}
    groups = {name: labels for name, labels in groups.items() if labels} | {
        "y": [""] * network.outputs
    }
    places = {name: i for i, name in enumerate(["u", *groups])}
    links = [
        (places[n[0]], places[n[-1]], w) for n, w in params.items() if n[0] not in ("1", n[-1])
    ]
    return Wiring(list(groups.values()), links)


@wiring.register
def _general(network: DGNN, params: dict[str, np.ndarray]) -> Wiring:
    is_on = np.array(network.kinds) > 0
    labels = ["Gauss" if kind == GAUSSIAN else "tanh" for kind in network.kinds if kind]
    links = [(0, 1, params["synaptic_gain"][:, is_on]), (1, 2, params["out_synaptic_gain"][is_on])]
    links += [(1, 1, np.diag(params["loop_gain"][is_on])), (2, 2, np.diag(params["out_loop_gain"]))]
    return Wiring([labels, [""] * network.outputs], links)


@wiring.register
def _ensemble(network: Ensemble, params: dict[str, np.ndarray]) -> Wiring:
    labels = [f"{type(member).__name__}\n{member.size}" for member in network.networks]
    mixing = np.ones((len(labels), network.outputs)) if network.averages else np.eye(len(labels))
    links = [(0, 1, np.ones((network.fan_in, len(labels)))), (1, 2, mixing)]
    return Wiring([labels, [""] * network.outputs], links)


def draw_model(model: "Model") -> Figure:
    has_front = len(model.alternatives) > 1
    trees = labelled_trees(model) if isinstance(model.network, Evolved) else None
    widths = [7, 5][: 1 + has_front]
    with drawing(sum(widths), height_for(trees[0] if trees else [])) as figure:
        panels = figure.subplots(1, len(widths), squeeze=False, width_ratios=widths)[0]
        if trees:
            draw_trees(panels[0], *trees)
            panels[0].set_title("Gains are those between scaled signals", fontsize="medium")
        else:
            _draw_network(panels[0], model)
        if has_front:
            _draw_front(panels[1], model)
    return figure


def _draw_network(panel: Axes, model: "Model") -> None:
    network = model.network
    columns, links = wiring(network, network.unflatten(model.weights))
    inputs = [name + f"(k-{delay})" * bool(delay) for name, delay in model.delays.items()]
    inputs += [f"{name}(k-1)" for name in model.outputs if network.feedback]
    heights = [np.linspace(1, 0, 2 * len(column) + 1)[1::2] for column in (inputs, *columns)]
    if isinstance(network, Cascade):
        heights[1:-1] = [
            np.array([0.95 - 0.35 * (i % 2) - 0.5 * (i % 3 == 2)]) for i in range(network.units)
        ]
    for source, target, weights in links:
        for (i, j), weight in np.ndenumerate(weights):
            if weight:
                width = 0.3 + 1.5 * abs(weight) / np.abs(weights).max()
                _link(
                    panel, (source, heights[source][i]), (target, heights[target][j]), weight, width
                )
    for place, labels in enumerate(columns, 1):
        for height, label in zip(heights[place], labels, strict=True):
            box = {"boxstyle": "round,pad=0.45", "facecolor": "white", "edgecolor": "0.3"}
            panel.text(
                place, height, label or "  ", ha="center", va="center", bbox=box, size="small"
            )
    for height, name in zip(heights[0], inputs, strict=True):
        panel.annotate(
            name, (0, height), (-4, 0), textcoords="offset points", ha="right", va="center"
        )
    for height, name in zip(heights[-1], model.outputs, strict=True):
        panel.annotate(
            name, (len(columns), height), (16, 0), textcoords="offset points", va="center"
        )
    panel.set(xlim=(-0.3, len(columns) + 0.4), ylim=(-0.03, 1.05))
    panel.set_title(textwrap.fill(network.describe(), 70), fontsize="medium")
    if not isinstance(network, Ensemble):
        panel.text(
            0.5, -0.02, _KEY, transform=panel.transAxes, ha="center", size="small", color="0.4"
        )
    panel.axis("off")


def _link(panel: Axes, start: Any, end: Any, weight: float, width: float) -> None:
    span = end[0] - start[0]
    if not span:
        start, end = (start[0] + 0.06, start[1]), (end[0] - 0.06, end[1])
    bend = {0: 2.2, 1: 0.0}.get(span, 0.15)
    style = {
        "color": "C0" if weight > 0 else "C1",
        "linewidth": width,
        "alpha": 0.7,
        "arrowstyle": "-",
    }
    panel.add_patch(FancyArrowPatch(start, end, connectionstyle=f"arc3,rad={bend}", **style))  # type: ignore[arg-type]


def _draw_front(panel: Axes, model: "Model") -> None:
    front = model.front
    front["error"] = 100 * front.risk
    for family, rows in front.groupby("family", sort=False):
        panel.plot(rows.parameters, rows.error, "o", label=str(family))
    chosen = front[front.chosen]
    panel.plot(
        chosen.parameters, chosen.error, "o", ms=14, mfc="none", color="black", label="chosen"
    )
    for point, row in front.iterrows():
        panel.annotate(
            str(point),
            (row.parameters, row.error),
            (8, 6),
            textcoords="offset points",
            size="small",
        )
    for axis, values in (("x", front.parameters), ("y", front.error)):
        if spans_decades(values):
            use_log_scale(panel, axis)
    panel.set(xlabel="parameters", ylabel="risk: expected free-run RMSE, % of the deviation")
    panel.set_title("Accuracy against size", fontsize="medium")
    panel.margins(0.1)
    panel.legend()

"""A model's equations, in the plant's own names and units."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy

from jaxevo.checks import whole_number
from jaxevo.errors import UsageError
from jaxevo.models.equations.networks import NARX, Evolved
from jaxevo.models.equations.recurrences import LARGEST_POLE
from jaxevo.trees import symbolic

if TYPE_CHECKING:
    from jaxevo.models.model import Model

# An output's centre joins the equation's own constant up to so many deviations.
_MERGED = 10
_LATEX_ESCAPES = str.maketrans(
    {c: f"\\{c}" for c in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
)


@dataclass(frozen=True, repr=False)
class Equations:
    """Equations that are evaluated in turn. `str` gives them as text.

    Attributes:
        sympy: Each left side with its right side. A signal's value is a real symbol, named as it
            is printed: `level(k-1)`.
        signals: For each such symbol, its signal and its lag. A static variable has no lag.
    """

    sympy: dict[Any, Any]
    signals: dict[Any, tuple[str, int | None]]

    @property
    def text(self) -> str:
        return "\n".join(
            f"{left} = {symbolic.as_text(right)}" for left, right in self.sympy.items()
        )

    @property
    def latex(self) -> str:
        names = {
            symbol: rf"\text{{{name.translate(_LATEX_ESCAPES)}}}{_time(lag)}"
            for symbol, (name, lag) in self.signals.items()
        }
        rows = (
            f"{names[left]} &= {sympy.latex(right, symbol_names=names)}"
            for left, right in self.sympy.items()
        )
        return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"

    def __repr__(self) -> str:
        return self.text

    def _repr_latex_(self) -> str:
        return f"$${self.latex}$$"


class Writer:
    """Collects equations between trees, whose variables are scaled signals."""

    def __init__(self, digits: int) -> None:
        self._digits = whole_number("digits", digits, 1, 15)
        self._centred: dict[Any, Any] = {}
        self.equations = Equations({}, {})

    def symbol(self, name: str, lag: int | None) -> Any:
        symbol = sympy.Symbol(f"{name}{_time(lag)}", real=True)
        self.equations.signals[symbol] = name, lag
        return symbol

    def scaled(self, name: str, lag: int | None, centre: float, gain: float) -> Any:
        """(signal - centre) * gain. Multiplied out, a large centre would cost all the digits."""
        symbol = self.symbol(name, lag)
        if not centre:
            return gain * symbol
        self._centred[stand_in := sympy.Dummy(real=True)] = symbol, float(centre)
        return gain * stand_in

    def static(
        self, trees: list[symbolic.Node], names: list[str], centres: Any, scales: Any
    ) -> Equations:
        """For a table whose last columns are the trees' values."""
        columns = list(zip(names, centres, scales, strict=True))
        variables = [
            self.scaled(name, None, c, 1 / scale) for name, c, scale in columns[: -len(trees)]
        ]
        for tree, (name, *scaling) in zip(trees, columns[-len(trees) :], strict=True):
            self.add(self.symbol(name, None), symbolic.expression(tree, variables), *scaling)
        return self.equations

    def add(self, left: Any, right: Any, centre: float = 0.0, scale: float = 1.0) -> None:
        if abs(centre) < _MERGED * scale:
            right, centre = right + centre / scale, 0
        right = symbolic.rounded(symbolic.shorter(sympy.Float(scale) * right), self._digits)
        # Unevaluated, or a factor would be multiplied into the difference.
        with sympy.evaluate(False):
            differences = {
                d: sympy.Add(s, symbolic.number(-c)) for d, (s, c) in self._centred.items()
            }
            right = right.xreplace(differences)
            self.equations.sympy[left] = (
                sympy.Add(*sympy.Add.make_args(right), symbolic.number(centre)) if centre else right
            )


def equations_of(model: "Model", digits: int) -> Equations:
    network = model.network
    if not isinstance(network, Evolved):
        raise UsageError(
            f"A model of the family {model.family} has no equations to read. Identify with the "
            "family narx or state-space, or export this one as code."
        )
    writer, conversion = Writer(digits), model.dynamics.conversion
    variables, y_centres = _variables(model, writer)
    trees = symbolic.nested(network.grammar, network.individual(model.weights))
    values = [symbolic.expression(tree, variables) for tree in trees]
    if not isinstance(network, NARX):
        states = [writer.symbol(name, 0) for name in _state_names(model)]
        for i, state in enumerate(states):
            pole = LARGEST_POLE * sympy.tanh(values[2 * i])
            writer.add(state, pole * variables[i] + values[2 * i + 1])
        params = network.unflatten(model.weights)
        levels = params["offset"] + (conversion.y_mean - y_centres) / conversion.y_scale
        values = list(np.array(states) @ params["c"] + levels)
    for name, value, centre, scale in zip(
        model.outputs, values, y_centres, conversion.y_scale, strict=True
    ):
        writer.add(writer.symbol(name, 0), value, centre, scale)
    return writer.equations


def labelled_trees(model: "Model") -> tuple[list[symbolic.Node], list[str], list[str]]:
    """An evolved model's trees, their names, and those of their variables."""
    network: Any = model.network
    _variables(model, writer := Writer(1))
    roots = [f"{name}(k)" for name in model.outputs]
    if not isinstance(network, NARX):
        roots = [f"{letter}{i + 1}" for i in range(network.states) for letter in "sh"]
    trees = symbolic.nested(network.grammar, network.individual(model.weights))
    return trees, roots, [symbol.name for symbol in writer.equations.signals]


def _variables(model: "Model", writer: Writer) -> tuple[list[Any], np.ndarray]:
    """What the trees' variables stand for, and the level from which they measure each output."""
    network: Any = model.network
    conversion, outputs = model.dynamics.conversion, len(model.outputs)
    shifts = np.array(network.origin or 0.0) * conversion.deviations
    # They are round numbers, but for the rounding of this difference.
    centres = np.array([float(f"{own:.13g}") for own in conversion.means - shifts])
    centres[np.abs(centres) < 1e-13 * conversion.deviations] = 0
    if isinstance(network, NARX):
        signals = list(zip(model.outputs, centres, 1 / conversion.y_scale, strict=False))
        own = [writer.scaled(n, lag + 1, *s) for lag in range(network.lags) for n, *s in signals]
    else:
        own = [writer.symbol(name, 1) for name in _state_names(model)]
    inputs = list(zip(model.delays.items(), centres[outputs:], conversion.u_gain, strict=True))
    for lag in range(network.input_lags + 1):
        own += [writer.scaled(name, lag + delay, *scaling) for (name, delay), *scaling in inputs]
    return own, centres[:outputs]


def _state_names(model: "Model") -> list[str]:
    taken, letter = {*model.inputs, *model.outputs}, "x"
    while taken & set(names := [f"{letter}{i + 1}" for i in range(model.network.own_states)]):  # type: ignore[attr-defined]
        letter += "x"
    return names


def _time(lag: int | None) -> str:
    return "" if lag is None else f"(k-{lag})" if lag else "(k)"

"""A model's step in the plant's units, as straight code in NumPy or in C."""

import json
import math
import os
import re
from collections.abc import Callable
from importlib import resources
from typing import TYPE_CHECKING, NamedTuple

import jinja2
from jax import Array
from jax import numpy as jnp

from jaxevo import __version__
from jaxevo.engine.listing import Listing
from jaxevo.files import Output
from jaxevo.models.dynamics import Dynamics
from jaxevo.models.networks.rollouts import flat_step

if TYPE_CHECKING:
    from jaxevo.models.model import Model

_INFIX = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "negative": "-{}",
    "less": "1.0 * ({} < {})",
    "less_equal": "1.0 * ({} <= {})",
    "equal": "1.0 * ({} == {})",
    "not_equal": "1.0 * ({} != {})",
}


class _Language(NamedTuple):
    template: str
    forms: dict[str, str]
    library: str
    assignment: str
    special: dict[str, str]


LANGUAGES = {
    ".py": _Language(
        "numpy.jinja",
        _INFIX
        | {"where": "{1} if {0} else {2}", "pow": "np.power({}, {})", "atan": "np.arctan({})"},
        "np.",
        "{} = {}",
        {"inf": "np.inf", "nan": "np.nan"},
    ),
    ".c": _Language(
        "c.jinja",
        _INFIX
        | {"where": "{} != 0.0 ? {} : {}", "abs": "fabs({})", "sign": "({0} > 0.0) - ({0} < 0.0)"}
        | {"maximum": "fmax({}, {})", "minimum": "fmin({}, {})"},
        "",
        "const double {} = {};",
        {"inf": "INFINITY", "nan": "NAN"},
    ),
}


def export(model: "Model", path: str | os.PathLike[str], overwrite: bool) -> None:
    output = Output(path, overwrite, LANGUAGES)
    output.check_format()
    language = LANGUAGES[output.suffix]
    dynamics = model.dynamics
    inputs = [f"u[{i}]" for i in range(len(model.inputs))]
    size = dynamics.network.state_size + len(inputs) * int(dynamics.conversion.delays.max())
    states, outputs = (
        [f"x[{i}]" for i in range(size)],
        [f"y[{i}]" for i in range(len(model.outputs))],
    )

    def code(function: Callable[[Dynamics, Array], Array], arguments: list[str]) -> dict:
        listing = Listing.of(lambda vector: function(dynamics, vector), len(arguments))
        return dict(zip(("lines", "results"), _written(listing, arguments, language), strict=True))

    name = output.path.stem.lower()
    template = resources.files(__package__).joinpath(language.template).read_text()
    page = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True)
    page.filters["quoted"] = _quoted
    text = page.from_string(template).render(
        model=model,
        prefix=re.sub(r"[^a-z0-9]+", "_", name).lstrip("0123456789_") or "model",
        version=__version__,
        states=states,
        targets=states + outputs,
        start=code(_start, inputs),
        step=code(_step, states + inputs),
    )
    output.write(text.encode())


def _start(dynamics: Dynamics, u: Array) -> Array:
    scaled = dynamics.conversion.scaled_inputs(u)
    x = dynamics.start.mean + jnp.sum(scaled[:, None] * dynamics.start.slope, axis=0)
    return jnp.concatenate([x, *[scaled] * dynamics.conversion.delays.max()])


def _step(dynamics: Dynamics, vector: Array) -> Array:
    """From the state and the inputs to the next state and the outputs, as `Dynamics.step`."""
    conversion, network = dynamics.conversion, dynamics.network
    size, count = network.state_size, network.inputs
    newest_first = jnp.concatenate([conversion.scaled_inputs(vector[-count:]), vector[size:-count]])
    u = jnp.stack([newest_first[delay * count + i] for i, delay in enumerate(conversion.delays)])
    both = flat_step(network.cell(jnp.asarray(dynamics.weights)), vector[:size], u)
    return jnp.concatenate(
        [both[:size], newest_first[:-count], conversion.plant_outputs(both[size:])]
    )


def _written(listing: Listing, arguments: list[str], language: _Language) -> tuple[list[str], ...]:
    """The statements, and the name of each result. No result names an argument."""
    lines: list[str] = []

    def assigned(value: str) -> str:
        lines.append(language.assignment.format(name := f"v{len(lines)}", value))
        return name

    def operation(name: str, *operands: str) -> str:
        call = f"{language.library}{name}({', '.join(operands)})"
        return assigned(language.forms[name].format(*operands) if name in language.forms else call)

    def constant(value: float) -> str:
        size = language.special.get(repr(abs(value)), repr(abs(value)))
        return f"(-{size})" if math.copysign(1, value) < 0 else size

    results = listing.follow(arguments, operation, constant)
    return lines, [assigned(own) if own in arguments else own for own in results]


def _quoted(name: str) -> str:
    """A string of both languages, in which no character can end a comment or start a trigraph."""
    plain = "".join(c if c.isprintable() else " " for c in name)
    return json.dumps(plain, ensure_ascii=False).replace("?", "\\077").replace("*", "\\052")

"""Test landscapes, and users' own functions as problems."""

from typing import Any

from jaxevo.engine.contracts import Problem
from jaxevo.errors import look_up
from jaxevo.problems.functions import from_function
from jaxevo.problems.landscape import Landscape
from jaxevo.problems.moving import MOVING
from jaxevo.problems.pytrees import flattened
from jaxevo.problems.static import STATIC
from jaxevo.problems.tradeoffs import TRADEOFFS, Suite

LANDSCAPES: dict[str, Landscape] = STATIC | MOVING
PROBLEMS: dict[str, Landscape | Suite] = {**LANDSCAPES, **TRADEOFFS}


def landscape(name: str, **settings: Any) -> Problem:
    """The built-in problem `name`, with settings such as `dim`, `x0` and `bounds`."""
    return look_up("problem", name, PROBLEMS)(**settings)


__all__ = [
    "LANDSCAPES",
    "PROBLEMS",
    "Landscape",
    "Suite",
    "flattened",
    "from_function",
    "landscape",
]

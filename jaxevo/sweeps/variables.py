"""The variables of a sweep's results, and the rows that carry them from workers to stores."""

from typing import Any, NamedTuple

import jax
import numpy as np

from jaxevo.engine.program import Program
from jaxevo.errors import UsageError

RUNS, TRACES = "runs", "traces"
NOT_RUN = -1


class Rows(NamedTuple):
    """Finished runs or trace samples, placed by `cell`, `run` and, for samples, `epoch`."""

    kind: str
    columns: dict[str, np.ndarray]


class Variable(NamedTuple):
    """A variable's dimensions after `run` (and `epoch`), each with its size, and its type."""

    sizes: dict[str, int]
    dtype: str

    def widened(self, other: "Variable") -> "Variable":
        sizes = {name: max(size, other.sizes[name]) for name, size in self.sizes.items()}
        return Variable(sizes, np.promote_types(self.dtype, other.dtype).name)

    @property
    def missing(self) -> Any:
        return {"f": np.nan, "b": False}.get(np.dtype(self.dtype).kind, NOT_RUN)


def trace_name(name: str) -> str:
    return f"trace_{name}"


def is_trace(name: str) -> bool:
    return name.startswith(trace_name(""))


def result_columns(result: Any) -> dict[str, np.ndarray]:
    """The stored columns of a `Result`."""
    counts = ("epochs_run", "evaluations", "invalid", "success_epoch", "success_evaluations")
    return {
        "best_value": result.best_value,
        "best_x": result.best_x,
        "success": np.asarray(result.success),
        **{name: getattr(result, name) for name in counts},
        **({} if result.violation is None else {"violation": result.violation}),
        **result.reported,
    }


def has_coordinates(name: str) -> bool:
    """Whether the variable's last dimension is `coordinate`."""
    return name in (
        "best_x",
        "front_x",
        "optimum_x",
        *map(trace_name, ("position", "best_position", "population")),
    )


def variables_of(program: Program, dim: int) -> dict[str, Variable]:
    """The variables that `program` gives for a cell with `dim` coordinates."""
    result = program.run_shapes.result
    if (
        not isinstance(result.best_x, jax.ShapeDtypeStruct)
        or result.best_x.ndim != result.best_value.ndim + 1
    ):
        raise UsageError(
            "A sweep stores solutions that are vectors. Use jaxevo.run for other pytrees."
        )
    samples = {trace_name(name): shape for name, shape in program.sample_shapes.items()}
    variables = {}
    for name, shape in (result_columns(result) | samples).items():
        is_rows = name in (trace_name("population"), "front_x", "front_value")
        leading = ["individual", "objective"] if is_rows else ["objective"]
        own = shape.shape[: len(shape.shape) - has_coordinates(name)]
        if own not in ((), result.best_value.shape) and not is_rows:
            raise UsageError(f"An algorithm reports single numbers, but {name} has shape {own}.")
        sizes = dict(zip(leading, own, strict=False)) | (
            {"coordinate": dim} if has_coordinates(name) else {}
        )
        # Solutions and traces are padded with NaN, so they are floats whatever they hold.
        dtype = result.best_value.dtype if has_coordinates(name) or is_trace(name) else shape.dtype
        variables[name] = Variable(sizes, np.dtype(dtype).name)
    return variables

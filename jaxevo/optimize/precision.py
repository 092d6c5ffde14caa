"""The precision in which `minimize` evaluates a JAX function."""

import warnings
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import numpy as jnp

from jaxevo.engine.contracts import Problem
from jaxevo.engine.rewriting import all_steps
from jaxevo.engine.threads import interruptible
from jaxevo.engine.threefry import seed_key
from jaxevo.engine.tracing import NotTraceable, is_traced
from jaxevo.optimize.objective import JaxObjective, Objective
from jaxevo.sweeps.successes import may_be_rounded, misses

# They run on threads of XLA's, which know only the precision of the whole process.
_CALLBACKS = ("pure_callback", "io_callback")


def in_best_precision(
    build: Callable[[], Problem], x0: Any, is_noisy: bool
) -> tuple[Problem, bool]:
    """The problem that `build` traces, and whether that is in float64.

    Arrays of float32 that the function reads are promoted exactly, so they are no obstacle.
    """
    is_x64_on = jax.config.read("jax_enable_x64")
    if _asks_for_float32(x0, is_x64_on):
        with jax.enable_x64(False):
            return build(), False
    if is_x64_on:
        return build(), True
    try:
        with jax.enable_x64(True), warnings.catch_warnings():
            # JAX warns when it writes float64 into an array of float32.
            warnings.filterwarnings("error", "scatter inputs have incompatible types")
            problem = build()
    except NotTraceable:
        # A loop that starts from an array of float32, for example, must stay in that.
        return build(), False
    functions = filter(is_traced, jax.tree.leaves(problem, is_traced))
    steps = (step for function in functions for step in all_steps(function.computation.jaxpr))
    if any(_needs_float32(step, is_noisy) for step in steps):
        return build(), False
    return problem, True


def misses_in_float64(build: Callable[[], Problem], objective: Objective, target: float) -> bool:
    """Whether it was only by rounding that `objective`, in float32, reached `target`."""
    value = objective.sign * objective.best_loss
    if not may_be_rounded(value, target).item():
        return False
    problem, x64 = in_best_precision(build, None, is_noisy=False)
    if not x64:
        return False
    with jax.enable_x64(True):
        precise = JaxObjective(problem, seed_key(0), budget=1, target=None)
        losses, _ = interruptible(lambda: precise(objective.best_x[None]))
    return bool(misses(objective.sign * losses[0], value, target, -objective.sign))


def _asks_for_float32(x0: Any, is_x64_on: bool) -> bool:
    """Without x64, JAX makes every array in float32, so only one of NumPy's shows a choice."""
    kinds = (np.ndarray, jax.Array) if is_x64_on else np.ndarray
    leaves = jax.tree.leaves(x0)
    return bool(leaves) and all(isinstance(a, kinds) and a.dtype == np.float32 for a in leaves)


def _needs_float32(step: Any, is_noisy: bool) -> bool:
    name = step.primitive.name
    if name == "convert_element_type":
        before, after = step.invars[0].aval, step.outvars[0].aval
        is_rounded = jnp.issubdtype(after.dtype, jnp.floating) and after.dtype != np.float64
        return bool(is_rounded and before.dtype == np.float64 and not before.weak_type)
    if name == "random_bits":
        # From a fixed key, float64 draws other numbers, and so makes another function.
        return step.params["bit_width"] == 64 and not is_noisy
    return name in _CALLBACKS

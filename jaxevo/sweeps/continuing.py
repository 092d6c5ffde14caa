"""Continuing a run, whose population and best value hold only for the problem that it searched."""

import re
from typing import Any

import jax
import numpy as np
from jax import numpy as jnp

from jaxevo.engine.contracts import Problem, as_arrays
from jaxevo.engine.digests import array_digest, digest_of
from jaxevo.engine.driver import NEVER, Run
from jaxevo.engine.tracing import is_traced, retraced
from jaxevo.errors import UsageError

_UNKNOWN = 0


def digests_of(problem: Problem, target: Any) -> np.ndarray:
    """A digest of what is searched, and one of the test of success. Each is 0 if it is unknown."""
    problem = retraced(problem)
    space = problem.space.replace(x0=None, region=None, step=None, domain=None)
    searched = problem.without_measuring().replace(space=space, criterion=None)
    test = problem.criterion if target is None else jax.tree.map(lambda t: 1.0 * t, target)
    return np.array([_digest(searched), _UNKNOWN if test is None else _digest(test)], np.uint32)


def continued(run: Run, digests: np.ndarray) -> Run:
    """`run`, ready to go on under `digests`. A success under another test no longer counts."""
    before, run = run.digests, run.replace(digests=None)
    if before is None:
        return run
    if not isinstance(before, jax.core.Tracer) and _differ(np.asarray(before)[0], digests[0]):
        raise UsageError(
            "This run searched another problem: the function, its data, the bounds, the "
            "constraints or the direction have changed, so its values are out of date. Begin a "
            "new run, for example at x0=run.result.best_x. An objective that changes on purpose "
            "can take the epoch as an argument t."
        )
    is_other_test = _differ(before[1], digests[1])
    result = run.result.replace(
        success_epoch=jnp.where(is_other_test, NEVER, run.result.success_epoch),
        success_evaluations=jnp.where(is_other_test, NEVER, run.result.success_evaluations),
    )
    return run.replace(result=result)


def _differ(before: Any, now: Any) -> Any:
    return (before != now) & (before != _UNKNOWN) & (now != _UNKNOWN)


def _digest(tree: Any) -> int:
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree)):
        return _UNKNOWN
    nodes, structure = jax.tree.flatten(tree, is_traced)
    # A callback may keep a count or a log, which is no change of the problem.
    if any(is_traced(node) and node.computation.callbacks for node in nodes):
        return _UNKNOWN
    parts = [n.fingerprint if is_traced(n) else array_digest(as_arrays(n)) for n in nodes]
    return int(digest_of(re.sub(r" at 0x\w+", "", str(structure)), parts)[:8], 16)

"""Batches of LAPACK calls that cannot deadlock.

Before version 0.11.2, jaxlib hands a large batch to XLA's thread pool and waits for it, on a thread
of that same pool. With as many such calls at once as there are cores, no thread is left to do the
work. A batch that is one matrix, or cheap, is computed on the spot.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
from jax import Array, lax
from jax import numpy as jnp
from jax.extend import core

_CAN_DEADLOCK = jax.__version_info__ < (0, 11, 2)
# jaxlib computes fewer operations than this on the spot.
_CHEAP = 200_000
_COSTLY = """
    eig eigh geqp3 geqrf hessenberg householder_product ormqr qr schur svd tridiagonal
    tridiagonal_solve
"""
# At least what it estimates for a real matrix of order n, in units of n cubed.
_COSTS = {"cholesky": 1 / 3, "lu": 1, "triangular_solve": 1} | dict.fromkeys(_COSTLY.split(), 100)
_COMPLEX_FACTOR = 3


def in_cheap_batches(step: core.JaxprEqn) -> Callable[..., Any] | None:
    """A rule for `rewritten`. The results are the same, since LAPACK takes matrices one by one."""
    if _CAN_DEADLOCK and step.primitive.name in _COSTS:
        routine = functools.partial(step.primitive.bind, **step.params)
        return _looped(routine, _COSTS[step.primitive.name])
    return None


def _looped(routine: Callable[..., Any], cost: float) -> Callable[..., Any]:
    @jax.custom_batching.custom_vmap
    def call(*operands: Array) -> Any:
        batch = max((a.shape for a in operands), key=len)[:-2]
        order = max(max(a.shape[len(batch) :]) for a in operands)
        count = math.prod(batch)
        factor = _COMPLEX_FACTOR if jnp.iscomplexobj(operands[0]) else 1
        size = max(int((_CHEAP - 1) / (factor * cost * max(order, 1) ** 3)), 1)
        if count <= size:
            return routine(*operands)
        rows = [a.reshape(count, *a.shape[len(batch) :]) for a in operands]
        results = lax.map(lambda row: routine(*row), rows, batch_size=size)
        return jax.tree.map(lambda a: a.reshape(*batch, *a.shape[1:]), results)

    @call.def_vmap
    def call_on_batch(size: int, batched: list[bool], *operands: Array) -> tuple[Any, Any]:
        pairs = zip(operands, batched, strict=True)
        results = call(*(a if has else jnp.broadcast_to(a, (size, *a.shape)) for a, has in pairs))
        return results, jax.tree.map(lambda _: True, results)

    return call

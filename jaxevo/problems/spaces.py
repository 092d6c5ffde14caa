"""From a user's `dim`, `x0` and `bounds` to a checked search space."""

from typing import Any

import numpy as np

from jaxevo.checks import real_numbers, whole_number
from jaxevo.engine.sampling import float_dtype
from jaxevo.engine.space import STEP_SHARE, Box, Space
from jaxevo.errors import UsageError

LARGEST_DIMENSION = 10_000_000
_STEP_SHARE_OF_START = 0.05
_FEWEST_VALUES = 16


def dimension(dim: Any, x0: Any, bounds: Any, region: Any) -> int | None:
    """The number of coordinates that the settings agree on, if any of them says."""
    said = {} if dim is None else {"dim": whole_number("dim", dim, 1, LARGEST_DIMENSION)}
    if x0 is not None and np.ndim(start := real_numbers("x0", x0)):
        if start.ndim > 1 or not start.size:
            raise UsageError(f"x0 must be a vector, not an array of shape {start.shape}.")
        said["x0"] = start.size
    for name, box in (("bounds", bounds), ("region", region)):
        if box is not None and (limits := _limits(box)).ndim > 1:
            said[name] = len(limits)
    if len(set(said.values())) > 1:
        counts = ", ".join(f"{name} has {count}" for name, count in said.items())
        raise UsageError(f"The settings disagree on the number of coordinates: {counts}.")
    return next(iter(said.values()), None)


def as_box(bounds: Any, dim: int) -> Box | None:
    """SciPy's `bounds` in JAX's precision, rounded inwards so that no point lies outside them."""
    if bounds is None:
        return None
    low, high = np.broadcast_to(_limits(bounds), (dim, 2)).T
    if (crossed := np.flatnonzero(low > high)).size:
        i = crossed[0]
        raise UsageError(
            f"The lower bound {low[i]:g} of coordinate {i} is above its upper bound {high[i]:g}."
        )
    near_low, near_high = low.astype(float_dtype()), high.astype(float_dtype())
    inner_low = np.where(near_low < low, np.nextafter(near_low, np.inf), near_low)
    inner_high = np.where(near_high > high, np.nextafter(near_high, -np.inf), near_high)
    fits = inner_low <= inner_high
    return Box(np.where(fits, inner_low, near_low), np.where(fits, inner_high, near_low))


def as_start(x0: Any, dim: int, bounds: Any) -> np.ndarray:
    """`x0` as a vector, which must lie within `bounds`."""
    start = np.broadcast_to(real_numbers("x0", x0), (dim,))
    if (box := as_box(bounds, dim)) is None:
        return start
    low, high = np.broadcast_to(_limits(bounds), (dim, 2)).T
    if (outside := np.flatnonzero((start < low) | (start > high))).size:
        i = outside[0]
        raise UsageError(
            f"x0[{i}] = {start[i]:g} lies outside its bounds ({low[i]:g}, {high[i]:g})."
        )
    return np.clip(start, box.low, box.high)


def first_bounds(bounds: Any) -> Any:
    """`bounds`, or those of epoch 0 if they are a function of the epoch."""
    return np.asarray(bounds(0.0)) if callable(bounds) else bounds


def user_space(dim: Any, x0: Any, bounds: Any, maximize: Any, region: Any = None) -> Space:
    """A checked space. Its default step follows the bounds, or else the region or the start."""
    if x0 is None and bounds is None and region is None:
        raise UsageError("Your own objective needs x0= (a start) or bounds= (a box to search).")
    if x0 is not None and region is not None:
        raise UsageError("Give x0 (one start) or region (random starts), not both.")
    size = dimension(dim, x0, bounds, region)
    if size is None and hasattr(bounds, "lb"):
        # SciPy's Bounds of one coordinate, which otherwise apply to all.
        size = 1
    if size is None:
        raise UsageError("Give dim=, or x0 or bounds with an entry for each coordinate.")
    if x0 is not None and np.asarray(x0).dtype == bool:
        return Space(np.broadcast_to(x0, size), maximize=maximize)
    if bounds is not None:
        _check_resolved(bounds)
    box, starts = as_box(bounds, size), None
    if x0 is None:
        starts = as_box(bounds if region is None else region, size)
        if box is not None and starts is not None:
            starts = Box(*(np.clip(edge, box.low, box.high) for edge in (starts.low, starts.high)))
        if not np.all(np.isfinite(_span(starts, size))):
            raise UsageError("Bounds that are open on one side need a start: give x0=.")
    start = np.zeros(size) if x0 is None else as_start(x0, size, bounds)

    is_closed = np.isfinite(_span(box, size))
    open_step = (
        _STEP_SHARE_OF_START * (np.max(np.abs(start)) or 1.0)
        if x0 is not None
        else STEP_SHARE * _span(starts, size)
    )
    step = np.where(is_closed, STEP_SHARE * _span(box, size), open_step)
    return Space(start, starts, box, step, maximize, domain=box if is_closed.all() else starts)


def _check_resolved(bounds: Any) -> None:
    low, high = np.atleast_2d(_limits(bounds)).T
    dtype = np.dtype(float_dtype())
    spacing = np.finfo(dtype).eps * np.minimum(np.abs(low), np.abs(high))
    if (coarse := np.flatnonzero((low < high) & (high - low < _FEWEST_VALUES * spacing))).size:
        i = coarse[0]
        remedy = " Or compute in float64 (JAX_ENABLE_X64=1)." if dtype == np.float32 else ""
        raise UsageError(
            f"{dtype} has too few numbers between the bounds {low[i]} and {high[i]} of coordinate "
            f"{i}. Search its offset from the lower bound, or make both equal to fix it.{remedy}"
        )


def _span(box: Box | None, size: int) -> np.ndarray:
    return np.full(size, np.inf) if box is None else box.high.astype(float) - box.low


def _limits(bounds: Any) -> np.ndarray:
    """One (low, high) pair, or a row of them for each coordinate. None is no limit."""
    if hasattr(bounds, "lb"):
        bounds = np.stack(np.broadcast_arrays(bounds.lb, bounds.ub), axis=-1).squeeze()
    expected = f"bounds must be (low, high), or one such pair for each coordinate, not {bounds!r}."
    pairs = np.array(bounds, dtype=object)
    if pairs.ndim not in (1, 2) or pairs.shape[-1] != 2:
        raise UsageError(expected)
    try:
        limits = np.where(np.equal(pairs, None), [-np.inf, np.inf], pairs).astype(float)  # type: ignore[call-overload]
    except (TypeError, ValueError):
        raise UsageError(expected) from None
    if np.any(np.isnan(limits)):
        raise UsageError(expected)
    return limits

"""The static landscapes of Obuchowicz (2003)."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from jax import Array

from jaxevo.checks import real_number, whole_number
from jaxevo.engine import sampling
from jaxevo.engine.contracts import Criterion
from jaxevo.engine.criteria import Crossing, Target
from jaxevo.engine.population import Evaluation
from jaxevo.engine.space import Box
from jaxevo.problems import formulas
from jaxevo.problems.functions import Formula
from jaxevo.problems.landscape import Landscape, Optimum, Surface
from jaxevo.problems.peaks import GaussianPeaks
from jaxevo.problems.spaces import LARGEST_DIMENSION
from jaxevo.tags import stored_as

_PLANE = (2, 2)
# Where the higher peak of eq. A1 has its top, as a share of the way to the lower one.
_SADDLE_TOP, _SADDLE_HEIGHT = 0.00347601, 1.00342752


@stored_as("_NoisyQuartic")
class _NoisyQuartic(Formula):
    def evaluate(self, x: Array, epoch: Array, key: Array) -> Evaluation:
        exact = super().evaluate(x, epoch, key).values
        return Evaluation(exact + sampling.uniform(key, exact.shape), exact=exact)


def _point(dim: int, *leading: float) -> np.ndarray:
    return np.concatenate([leading, np.zeros(dim - len(leading))])


def _peaks(
    peaks: Sequence[tuple[np.ndarray, float, float]],
    criterion: Criterion,
    optimum: Optimum,
    start: np.ndarray | None,
) -> Surface:
    centres, heights, sharpness = (np.array(column, float) for column in zip(*peaks, strict=True))
    make = partial(GaussianPeaks, centres=centres, heights=heights, sharpness=sharpness)
    return Surface(make, criterion, optimum, start)


def _three_peaks(dim: int) -> Surface:
    peaks = [(_point(2, 1), 0.5, 5), (_point(2), 1, 5), (_point(2, 0, 1), 1.5, 5)]
    optimum = Optimum(np.array([0.0000158, 0.9952981]), 1.50691954)
    return _peaks(peaks, Target(1.2), optimum, _point(2, 2, -1))


def _gaussian_peak(dim: int, width: float = math.sqrt(0.1)) -> Surface:
    peak = (_point(dim), 1, 0.5 / real_number("width", width, 1e-15) ** 2)
    return _peaks([peak], Target(0.9), Optimum(_point(dim), 1), _point(dim, 1))


def _saddle(dim: int) -> Surface:
    return _two_peaks(dim)._replace(criterion=Crossing(_point(1, -1), -0.42), start=_point(dim, 1))


def _two_peaks(dim: int) -> Surface:
    peaks = [(_point(dim), 1, 5), (_point(dim, 1), 0.5, 5)]
    return _peaks(peaks, Target(0.6), Optimum(_point(dim, _SADDLE_TOP), _SADDLE_HEIGHT), None)


def _two_peaks_printed(dim: int) -> Surface:
    peaks = [(_point(dim), 1, 1), (_point(dim, 1), 0.5, 1)]
    return _peaks(peaks, Target(1.2), Optimum(_point(dim, 0.2232976), 1.22487178), None)


def _narrow_peak(dim: int) -> Surface:
    peaks = [(_point(dim), 0.5, 5), (_point(dim, 0.4), 1, 100)]
    return _peaks(peaks, Target(0.6), Optimum(_point(dim, 0.3954675), 1.22669905), -np.ones(dim))


def _symmetry(dim: int, diagonal: int = 1) -> Surface:
    count = whole_number("diagonal", diagonal, 1, dim)
    centre = _point(dim, *[count**-0.5] * count)
    optimum = Optimum((1 - _SADDLE_TOP) * centre, _SADDLE_HEIGHT)
    return _peaks(
        [(_point(dim), 0.5, 5), (centre, 1, 5)],
        Crossing(centre[:count], 0.58),
        optimum,
        _point(dim),
    )


def _formula(
    equation: str,
    function: Callable[[Array], Array],
    target: float,
    domain: tuple[float, float],
    *,
    maximum: float | None = None,
    at: Any = 0.0,
    start: float | None = None,
    inside: bool = False,
    kind: type[Formula] = Formula,
    **options: Any,
) -> Landscape:
    """A landscape with its optimum `at` a point: a `maximum` in the plane, or a minimum of 0."""

    def surface(dim: int) -> Surface:
        return Surface(
            make=partial(kind, function=function),
            criterion=Target(float(target), Box(*map(float, domain)) if inside else None),
            optimum=Optimum(np.broadcast_to(at, dim).astype(float), maximum or 0.0),
            start=None if start is None else np.full(dim, float(start)),
        )

    success = f"value {'<=' if maximum is None else '>='} {target:g}" + " in the domain" * inside
    if maximum is not None:
        options["dims"] = _PLANE
    return Landscape(equation, success, surface, maximum is not None, domain, **options)


_raw_peaks = partial(Landscape, maximize=True, domain=(-1.0, 2.0), fitness="raw")
_NEAR, _FAR, _TEN = (-5.12, 5.12), (-32.0, 32.0), (-10.0, 10.0)
_ROTATED: dict[str, Any] = {"dim": 5, "dims": (3, LARGEST_DIMENSION)}

STATIC: dict[str, Landscape] = {
    "saddle": _raw_peaks("A1", "mean x1 < 0.42", _saddle),
    "three-peaks": _raw_peaks("2.1", "value >= 1.2", _three_peaks, dims=_PLANE),
    "gaussian-peak": _raw_peaks("2.15", "value >= 0.9", _gaussian_peak),
    "schwefel": _formula("2.20", formulas.schwefel, 0.01, _TEN, start=2),
    "rastrigin-2d": _formula("2.21", formulas.rastrigin, 0.9, _NEAR, start=2, dims=_PLANE),
    "quartic": _formula(
        "3.20", formulas.quartic, 1e-4, (-1.28, 1.28), kind=_NoisyQuartic, dim=5, region=(-0.3, 0.3)
    ),
    "narrow-peak": _raw_peaks("3.21", "value >= 0.6", _narrow_peak, dim=5),
    "symmetry": _raw_peaks("3.22", "mean along a > 0.58", _symmetry, dim=4),
    "ackley": _formula("3.23", formulas.ackley, 0.1, _FAR, dim=5),
    "ackley-printed": _formula("3.23", formulas.ackley_printed, 0.1, _FAR, dim=5),
    "ackley-rotated": _formula("3.23", formulas.ackley_rotated, 0.1, _FAR, **_ROTATED),
    "rastrigin": _formula("3.24", formulas.rastrigin, 0.9, _NEAR, dim=5),
    "rastrigin-rotated": _formula("3.24", formulas.rastrigin_rotated, 0.9, _NEAR, **_ROTATED),
    "two-peaks": Landscape("B1", "value >= 0.6", _two_peaks, True, (-1.0, 2.0)),
    "two-peaks-printed": Landscape("B1", "value >= 1.2", _two_peaks_printed, True, (-1.0, 2.0)),
    "de-jong-f2": _formula("B2", formulas.de_jong_f2, 3499.99, (-2.048, 2.048), maximum=3500, at=1),
    "de-jong-f5": _formula(
        "B3", formulas.de_jong_f5, 498.1, (-65.536, 65.536), maximum=499.0019962, at=-31.97833
    ),
    "drop-wave": _formula("B4", formulas.drop_wave, 0.94, _NEAR, maximum=1),
    "michalewicz": _formula(
        "B5",
        formulas.michalewicz,
        1.5,
        (0, math.pi),
        maximum=1.80130341,
        at=(2.2029055, math.pi / 2),
        inside=True,
    ),
    "michalewicz-printed": _formula(
        "B5",
        formulas.michalewicz_printed,
        1.5,
        (0, math.pi),
        maximum=1.60260682,
        at=2.2029055,
        inside=True,
    ),
    "shubert": _formula("B6", formulas.shubert, 366, _TEN, maximum=410.482294, at=-0.1996789),
    "rastrigin-max": _formula("B7", formulas.rastrigin_max, 119.1, _NEAR, maximum=120),
    "rastrigin-max-printed": _formula(
        "B7", formulas.rastrigin_max_printed, 117.6, _NEAR, maximum=119.502520, at=0.4974796
    ),
    "ackley-max": _formula("B8", formulas.ackley_max, 17.5, _TEN, maximum=20),
    "ackley-max-printed": _formula(
        "B8", formulas.ackley_max_printed, 14.6, _TEN, maximum=15.7606414, at=0.3549925
    ),
}

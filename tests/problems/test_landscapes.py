import jax
import numpy as np
import pytest
from numpy import cos, exp, pi, sin, sqrt
from scipy.ndimage import maximum_filter

import jaxevo as je
from jaxevo.engine.contracts import as_arrays
from jaxevo.engine.criteria import Target
from jaxevo.problems import LANDSCAPES, landscape


def bump(x, centre, sharpness=5):
    return exp(-sharpness * np.sum((x - np.pad(centre, (0, len(x) - len(centre)))) ** 2))


def rastrigin(x):
    return np.sum(x**2 - 10 * cos(2 * pi * x) + 10)


def ackley(x, divisor):
    return 20 + np.e - 20 * exp(-0.2 * np.linalg.norm(x) / divisor) - exp(np.mean(cos(2 * pi * x)))


def turned(x):
    x = x.copy()
    for i in (0, 1):
        x[i], x[i + 1] = (x[i] + x[i + 1]) / sqrt(2), (x[i + 1] - x[i]) / sqrt(2)
    return x


HOLES = [np.array([a, b]) for b in (-32, -16, 0, 16, 32) for a in (-32, -16, 0, 16, 32)]
REFERENCES = {
    "saddle": lambda x: bump(x, [0]) + bump(x, [1]) / 2,
    "three-peaks": lambda x: bump(x, [1]) / 2 + bump(x, [0]) + 1.5 * bump(x, [0, 1]),
    "gaussian-peak": lambda x: bump(x, [0]),
    "schwefel": lambda x: abs(x[0]) + abs(x[1]) + abs(x[0] * x[1]),
    "rastrigin-2d": rastrigin,
    "quartic": lambda x: sum((i + 1) * v**4 for i, v in enumerate(x)),
    "narrow-peak": lambda x: bump(x, [0]) / 2 + bump(x, [0.4], 100),
    "symmetry": lambda x: bump(x, [0]) / 2 + bump(x, [1]),
    "ackley": lambda x: ackley(x, sqrt(5)),
    "ackley-printed": lambda x: ackley(x, 5),
    "ackley-rotated": lambda x: ackley(turned(x), sqrt(5)),
    "rastrigin": rastrigin,
    "rastrigin-rotated": lambda x: rastrigin(turned(x)),
    "two-peaks": lambda x: bump(x, [0]) + bump(x, [1]) / 2,
    "two-peaks-printed": lambda x: bump(x, [0], 1) + bump(x, [1], 1) / 2,
    "de-jong-f2": lambda x: 3500 - 100 * (x[0] ** 2 - x[1]) ** 2 - (1 - x[0]) ** 2,
    "de-jong-f5": lambda x: (
        500 - 1 / (0.002 + sum(1 / (j + 1 + np.sum((x - a) ** 6)) for j, a in enumerate(HOLES)))
    ),
    "drop-wave": lambda x: (1 + cos(12 * sqrt(x @ x))) / (x @ x / 2 + 2),
    "michalewicz": lambda x: np.sum(sin(x) * sin([1, 2] * x**2 / pi) ** 20),
    "michalewicz-printed": lambda x: np.sum(sin(x) * sin(x**2 / pi) ** 20),
    "shubert": lambda x: 200 + np.prod(sum(i * cos((i + 1) * x + 1) for i in range(1, 6))),
    "rastrigin-max": lambda x: 100 - x @ x + 10 * np.sum(cos(2 * pi * x)),
    "rastrigin-max-printed": lambda x: 100 - x @ x - 10 * np.sum(cos(2 * pi * x)),
    "ackley-max": lambda x: 20 - ackley(x, sqrt(2)),
    "ackley-max-printed": lambda x: (
        -np.e + 20 * exp(-sqrt(x @ x) / 10) - exp(np.mean(cos(2 * pi * x)))
    ),
}


def values(name, points):
    evaluation = jax.jit(lambda p, x: p(x, 0, jax.random.key(0)))(
        as_arrays(landscape(name)), points
    )
    return np.asarray(evaluation.values if evaluation.exact is None else evaluation.exact)


@pytest.mark.parametrize("name", REFERENCES)
def test_formula_optimum_and_nan(name):
    known, reference = LANDSCAPES[name], REFERENCES[name]
    optimum = known.optimum()
    generator = np.random.default_rng(0)
    anywhere = generator.uniform(*known.domain, (200, known.dim))
    nearby = optimum.x + 0.01 * generator.normal(size=(50, known.dim))
    points = np.vstack([anywhere, nearby, np.full(known.dim, np.nan)]).astype(np.float32)
    expected = np.array([reference(point.astype(float)) for point in points])
    np.testing.assert_allclose(
        values(name, points), expected, rtol=3e-5, atol=3e-5 * max(optimum.value, 1)
    )
    assert reference(optimum.x) == pytest.approx(optimum.value, abs=1e-6)
    assert np.all((expected[:-1] < optimum.value) == known.maximize)


@pytest.mark.parametrize(
    "name", [n for n in REFERENCES if LANDSCAPES[n].dims == (2, 2) and n != "de-jong-f2"]
)
def test_only_global_peaks_meet_the_target(name):
    known, criterion = LANDSCAPES[name], landscape(name).criterion
    assert isinstance(criterion, Target)
    side, sign = np.linspace(*known.domain, 901), 1 if known.maximize else -1
    grid = sign * values(name, np.stack(np.meshgrid(side, side), -1).reshape(-1, 2)).reshape(
        901, 901
    )
    tops = grid[grid == maximum_filter(grid, 3)]
    passing = tops[tops >= sign * criterion.value]
    assert len(passing)
    np.testing.assert_allclose(sign * passing, known.optimum().value, rtol=5e-3, atol=0.03)


def test_raw_fitness_selects_where_the_values_underflow():
    results = je.sweep(problem="saddle", x0=[9, 9], sigma=0.1, runs=20, epochs=300, target=0.4)
    assert results.success.all()


@pytest.mark.slow
def test_noise_is_selected_on_but_not_reported():
    results = je.sweep(problem="quartic", runs=20, epochs=20, early_stop=False)
    exact = [REFERENCES["quartic"](x) for x in results.best_x.values]
    np.testing.assert_allclose(results.best_value, exact, rtol=1e-5)
    noisy = as_arrays(landscape("quartic"))(
        np.zeros((4000, 5), np.float32), 0, jax.random.key(0)
    ).values
    assert (np.mean(noisy), np.var(noisy)) == pytest.approx((1 / 2, 1 / 12), rel=0.05)

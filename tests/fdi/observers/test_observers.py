"""Observers against references and the book's corrected examples, and their design."""

import numpy as np
import pytest
from filterpy.kalman import ExtendedKalmanFilter
from jax import numpy as jnp
from scipy.signal import dlsim

import jaxevo as je
from jaxevo import fdi
from jaxevo.models.plants import Bioreactor, InductionMotor, ThreeTank

MOTOR, FAR = InductionMotor(), np.array([200, 200, 50, 50, 300.0])
FIRST_CURRENT = np.eye(5)[:, :1]
A = np.array([[0.9, 0.1, 0], [0, 0.8, 0.1], [0, 0, 0.7]])
B, C = np.array([[0], [0], [1.0]]), np.array([[1.0, 0, 0], [0, 0, 1]])


def motor_trials(samples, guesses, runs, seed=0):
    k = np.arange(samples)[:, None]
    pushes = 3 * np.sin(0.5 * np.pi * k) * np.cos(0.03 * np.pi * k) * FIRST_CURRENT.T
    u = MOTOR.usual_input(samples)
    return fdi.trials(MOTOR, u, np.zeros(5), guesses, runs, disturbance=pushes, seed=seed)


def second_case():
    return fdi.euio(MOTOR, FIRST_CURRENT, 0.01, 0.01, 1e3, q_growth=1e3, r_growth=10)


def swing(x, u, damping):
    return x + 0.1 * jnp.array([x[1], u[0] - jnp.sin(x[0]) - damping * x[1]])


def test_the_ekf_agrees_with_filterpy_through_missing_outputs():
    system = fdi.System.of(
        swing, lambda x: jnp.array([jnp.sin(x[0]), x[0] * x[1]]), 2, 1, damping=0.2
    )
    runs = fdi.trials(system, np.cos(np.arange(60) / 5), [1, 0], (0, 1), 130, noise=0.05)
    y, q, r = runs.y.copy(), np.diag([1e-3, 2e-3]), np.array([[0.02, 0.005], [0.005, 0.01]])
    y[:, 10], y[:, 20:25, 0] = np.nan, np.nan
    found = fdi.ekf(system, q, r, 0.5).run(runs.u, y, runs.guess)
    assert np.array_equal(np.isnan(found.residuals), np.isnan(y))
    for run in (0, 129):
        peer = ExtendedKalmanFilter(2, 2)
        peer.x, peer.P = runs.guess[run], 0.5 * np.eye(2)
        for k, (u, row) in enumerate(zip(runs.u, y[run], strict=True)):
            if (seen := np.isfinite(row)).any():
                peer.update(
                    row[seen],
                    lambda x, s=seen: np.array([[np.cos(x[0]), 0], x[::-1]])[s],
                    lambda x, s=seen: np.array([np.sin(x[0]), x[0] * x[1]])[s],
                    r[seen][:, seen],
                )
            np.testing.assert_allclose(found.states[run, k], x := peer.x, 1e-9, 1e-11)
            slope = np.eye(2) + 0.1 * np.array([[0, 1], [-np.cos(x[0]), -0.2]])
            peer.x = x + 0.1 * np.array([x[1], u[0] - np.sin(x[0]) - 0.2 * x[1]])
            peer.P = slope @ peer.P @ slope.T + q


def test_the_bioreactors_reference_figures():
    plant = Bioreactor()
    runs = fdi.trials(
        plant, plant.usual_input(200), [0.21, 0.37], ([2.1, 1.6],) * 2, 100, noise=2e-4**0.5
    )
    observers = [
        *(fdi.ekf(plant, q, 2e-4) for q in (0, 1e-6, 1e-4)),
        fdi.fixed_gain(plant, [0.58, 0.36]),
    ]
    errors = fdi.observe(observers, runs.u, runs.y, runs.guess).states - runs.x
    late = np.median(np.sqrt(np.mean(np.sum(errors[:, :, 100:] ** 2, axis=3), axis=2)), axis=1)
    assert late == pytest.approx([3.5e-5, 6.0e-4, 0.021, 0.032], rel=0.2)


def test_the_motors_reference_figures():
    runs = motor_trials(3000, (FAR, FAR), 1)
    for observer, index, errors, mean_log in (
        (fdi.euio(MOTOR, FIRST_CURRENT, 0.1, 0.1, 1e3), 0.747, [330, 310, 290, 190], 2.48),
        (second_case(), 8.52e-6, [50, 0.20, 0.12, 0.012], -0.41),
    ):
        residual, prior = observer.record(runs.u[:300], runs.y[0, :300], FAR, ("residual", "prior"))
        assert np.sum(residual**2) / np.trace(prior, 0, 1, 2).sum() == pytest.approx(
            index, rel=2e-3
        )
        (norms,) = runs.errors(observer)
        assert norms[[100, 299, 1000, 2999]] == pytest.approx(errors, rel=0.03)
        assert np.log10(norms[:1000]).mean() == pytest.approx(mean_log, abs=0.005)
    free = fdi.trials(MOTOR, MOTOR.usual_input(10_000), np.zeros(5), (0, 0), 1)
    assert free.x[0, -1, 4] == pytest.approx(298.7, abs=0.05)

    faults = [fdi.Fault("u2", -0.2, 2000, mode="gain")], [fdi.Fault("u1", -0.2, 2000, mode="gain")]
    seen, hidden = (
        np.abs(second_case().run(*MOTOR.simulate(runs.u, faults=own), FAR).residuals[1900:]).max()
        for own in faults
    )
    assert (seen, hidden < 1e-3) == (pytest.approx(0.99, abs=0.05), True)


def test_a_linear_uio_is_blind_to_its_unknown_input_and_has_the_books_bounds():
    random, e = np.random.default_rng(0), np.array([[1.0], [0.5], [0]])
    u, d = random.normal(size=(2, 200, 1))
    _, y, x = dlsim((A, np.hstack([B, e]), C, np.zeros((2, 2)), 1), np.hstack([u, 100 * d]))
    observer = fdi.uio(A, B, C, e, x0=[1, 2, 3])
    assert np.abs(observer.run(u, y).states - x)[-1].max() < 1e-9
    first = fdi.convergence_bounds(observer, u, y, states=x, zeta=0.19).iloc[0]
    carried = (blind := (np.eye(3) - e @ [[1, 0]] @ C) @ A) @ np.diag([0.5, 1, 0.5]) @ blind.T
    assert first.gamma_1 == pytest.approx(
        0.9 / np.linalg.cond(A) / np.linalg.norm(carried, 2) ** 0.5
    )
    assert (first.gamma_2, first.alpha) == pytest.approx((0.5**0.5, 1))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (
            lambda: fdi.euio(MOTOR, [[0.01, 0], [0, 0.01], [1, 0], [0, 1], [0, 0]], 1, 1),
            "No residual is left",
        ),
        (lambda: fdi.uio(A, B, C, [0, 1, 0]), "rank condition"),
        (lambda: fdi.uio(A, B, C, [1, -3, 0]), "undetectable once .* size 1.1"),
        (
            lambda: fdi.ekf(fdi.System.linear(np.diag([0.5, 1.2]), [1, 1], [1, 0]), 1, 1),
            "undetectable",
        ),
        (lambda: fdi.euio(Bioreactor(), [1, 0], 1, 1), "linear"),
        (lambda: fdi.ekf(Bioreactor(), [1, 2, 3], 1), "q takes"),
        (lambda: fdi.ekf(Bioreactor(), 1, 0), "r must be positive"),
        (lambda: fdi.ekf(Bioreactor(), 1, 1).run(np.ones(5), np.ones(6)), "row for each"),
        (lambda: fdi.System.of(lambda x, u: x[:1], lambda x: x, 2, 1), "1 numbers for 2"),
        (lambda: fdi.System.of(lambda x, u: np.sin(x), lambda x: x, 2, 1), "JAX functions"),
        (lambda: ThreeTank().log(faults=fdi.Fault("leak4")), "Did you mean 'leak"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(make, cause):
    with pytest.raises(je.UsageError, match=cause):
        make()


def test_faults_act_where_and_when_they_say():
    plant = ThreeTank()
    commands = plant.excitation(60)
    _, sound = plant.simulate(commands)

    def under(*settings, **named):
        logged, y = plant.simulate(commands, faults=fdi.Fault(*settings, **named))
        assert np.array_equal(logged, commands)
        return y

    ramp = np.clip((np.arange(60) - 19) / 10, 0, 1)
    np.testing.assert_allclose(
        under("h2", 3.0, 20, 10) - sound, np.outer(3 * ramp, [0, 1, 0]), atol=1e-12
    )
    assert np.all(under("h1", start=20, mode="stuck")[19:, 0] == sound[19, 0])
    np.testing.assert_allclose(under("a1", -0.5, mode="gain")[:1], sound[:1])
    np.testing.assert_allclose(under("leak1", 5.0, 30), under("q1", -5.0, 30))
    np.testing.assert_allclose(under("leak1", 5.0), ThreeTank(leak1=5.0).simulate(commands)[1])
    weaker = plant.simulate(commands * np.stack([np.ones(60), 1 - 0.2 * ramp], axis=1))[1]
    np.testing.assert_allclose(under("q2", -0.2, 20, 10, "gain"), weaker)


@pytest.mark.slow
def test_an_evolved_gain_beats_the_tuned_ekf_on_new_starts():
    plant = Bioreactor()
    runs, new = (
        fdi.trials(
            plant,
            plant.usual_input(60),
            [0.21, 0.37],
            (0, 3),
            256,
            noise=0.014,
            perturbation=0.03,
            seed=seed,
        )
        for seed in (0, 1)
    )
    evolved = fdi.design_gain(plant, runs, generations=12)
    ours, tuned = (
        np.median(np.mean(new.errors(one) ** 2, axis=1))
        for one in (evolved, fdi.tune_ekf(plant, runs))
    )
    assert ours < 0.9 * tuned
    error, (u,) = new.y[0, 0, 0] - (new.guess[0, 0] + 0.01) * new.guess[0, 1], new.u[0]
    known = {"e1": error, "norm": abs(error), "u1": u}
    gain = [
        float(k.subs({s: known[s.name] for s in k.free_symbols}))
        for k in evolved.equations().sympy.values()
    ]
    first = evolved.run(new.u, new.y[0], new.guess[0]).states[0]
    np.testing.assert_allclose(first, new.guess[0] + np.array(gain) * error, 1e-9)


@pytest.mark.parametrize("criterion", ["log", "residual"])
@pytest.mark.slow
def test_evolved_covariances_improve_their_criterion(criterion):
    plant = Bioreactor()
    runs, first = (
        fdi.trials(plant, plant.usual_input(40), [0.21, 0.37], (0.1, 1), 16, noise=0.003),
        fdi.ekf(plant, 1, 1),
    )

    def value(observer):
        residual, prior = observer.record(runs.u, runs.y, runs.guess, ("residual", "prior"))
        index = np.sum(residual**2) / np.trace(prior, 0, 2, 3).sum()
        return np.log10(runs.errors(observer) if criterion == "log" else index).mean()

    assert value(fdi.design_covariances(first, runs, criterion, generations=4)) < value(first) - 0.2


@pytest.mark.slow
def test_a_designed_residual_has_the_gains_of_its_front():
    found = fdi.design_residual(
        A,
        B,
        C,
        faults=B,
        disturbances=[1, 0, 0],
        noise=0.1,
        fault_band=(0, 0),
        disturbance_band=(0, 0),
        generations=60,
    )
    assert not je.pareto_ranks(found.front.iloc[:, :3], [True, False, False]).any()
    assert found.front.disturbances.min() < 0.02 * found.front.faults.max()
    ones, noise = np.ones(400), np.random.default_rng(0).normal(0, 0.1, (40_000, 2))
    for point in (0, len(found.front) - 1):
        observer, row = found.pick(point), found.front.loc[point]
        for name, way in (("faults", B), ("disturbances", np.eye(3)[:, :1])):
            y = dlsim((A, way, C, np.zeros((2, 1)), 1), ones)[1]
            assert abs(observer.run(0 * ones, y).residuals[-1, 0]) == pytest.approx(
                row[name], rel=1e-3, abs=1e-5
            )
        assert observer.run(0 * noise[:, 0], noise).residuals.std() == pytest.approx(
            row.noise, rel=0.1
        )

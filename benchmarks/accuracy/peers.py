"""python peers.py NAME FILE SEED: replaces the data in FILE by a peer's free runs on its tests.

It imports no jaxevo, since jax-sysid needs an older JAX. Each peer gets standardised signals, and a
few settings, among which the last quarter of the training data chooses.
"""

import itertools
import sys
from collections.abc import Callable, Iterator

import numpy as np

Simulate = Callable[[np.ndarray, np.ndarray], np.ndarray]
Fit = Callable[[np.ndarray, np.ndarray], Simulate]


def sysidentpy(seed: int) -> Iterator[Fit]:
    """Polynomial NARX models by forward regression."""
    from sysidentpy.basis_function import Polynomial
    from sysidentpy.model_structure_selection import FROLS
    from sysidentpy.parameter_estimation import LeastSquares

    for lags, degree in itertools.product((2, 4, 8), (1, 2, 3)):

        def fit(u: np.ndarray, y: np.ndarray, lags: int = lags, degree: int = degree) -> Simulate:
            model = FROLS(
                ylag=lags,
                xlag=lags,
                info_criteria="bic",
                basis_function=Polynomial(degree),
                estimator=LeastSquares(),
            )
            # Its first input lag is 1, so the input is advanced to allow direct feedthrough.
            model.fit(X=np.roll(u, -1)[-20_000:, None], y=y[-20_000:, None])

            def simulate(u: np.ndarray, seen: np.ndarray) -> np.ndarray:
                seen = np.pad(seen, (0, max(lags - len(seen), 0)))
                later = model.predict(
                    X=np.roll(u, -1)[len(seen) - lags :, None], y=seen[-lags:, None]
                )
                return np.concatenate([seen[:-lags], later[:, 0]])

            return simulate

        yield fit


def jax_sysid(seed: int) -> Iterator[Fit]:
    """Linear state space plus a hidden layer in each equation, by Adam and then L-BFGS."""
    import jax
    from jax_sysid.models import Model

    def advance(x: np.ndarray, u: np.ndarray, params: list[np.ndarray]) -> np.ndarray:
        p = params
        return p[0] @ x + p[1] @ u + p[2] @ jax.nn.swish(p[3] @ x + p[4] @ u + p[5]) + p[6]

    def measure(x: np.ndarray, u: np.ndarray, params: list[np.ndarray]) -> np.ndarray:
        p = params
        return p[7] @ x + p[8] @ u + p[9] @ jax.nn.swish(p[10] @ x + p[11] @ u + p[12]) + p[13]

    for states in (2, 4):

        def fit(u: np.ndarray, y: np.ndarray, n: int = states, h: int = 16) -> Simulate:
            shapes = [
                (n, 1),
                (n, h),
                (h, n),
                (h, 1),
                (h,),
                (n,),
                (1, n),
                (1, 1),
                (1, h),
                (h, n),
                (h, 1),
                (h,),
                (1,),
            ]
            random = np.random.default_rng(seed)
            model = Model(n, 1, 1, state_fcn=advance, output_fcn=measure)
            model.init(params=[0.5 * np.eye(n), *(0.1 * random.standard_normal(s) for s in shapes)])
            model.loss(rho_x0=1e-4, rho_th=1e-4)
            model.optimization(adam_epochs=1000, lbfgs_epochs=2000)
            model.fit(y[-20_000:, None], u[-20_000:, None])

            def simulate(u: np.ndarray, seen: np.ndarray) -> np.ndarray:
                x0 = (
                    model.learn_x0(u[: len(seen), None], seen[:, None])
                    if len(seen)
                    else np.zeros(n)
                )
                return np.asarray(model.predict(x0, u[:, None])[0])[:, 0]

            return simulate

        yield fit


def main() -> None:
    name, file, seed = sys.argv[1:]
    data = dict(np.load(file))
    u, y, warmup = data.pop("u"), data.pop("y"), int(data.pop("warmup"))
    (u_mean, u_scale), (y_mean, y_scale) = ((a.mean(), a.std()) for a in (u, y))
    u, y, cut = (u - u_mean) / u_scale, (y - y_mean) / y_scale, len(u) * 3 // 4

    def held_out(fit: Fit) -> float:
        errors = fit(u[:cut], y[:cut])(u[cut - 50 :], y[cut - 50 : cut]) - y[cut - 50 :]
        return float(np.nan_to_num(np.mean(errors[50:] ** 2), nan=np.inf))

    with np.errstate(all="ignore"):
        simulate = min(
            {"sysidentpy": sysidentpy, "jax-sysid": jax_sysid}[name](int(seed)), key=held_out
        )(u, y)
        tests = [
            ((data[f"u{i}"] - u_mean) / u_scale, (data[f"y{i}"][:warmup] - y_mean) / y_scale)
            for i in range(len(data) // 2)
        ]
        np.savez(file, *(y_mean + y_scale * simulate(*test) for test in tests))


if __name__ == "__main__":
    main()

"""Polynomial and rational plants whose equations `identify` is to recover.

No default was chosen on these. u0 is u(k), y2 is y(k-2), and so on.
"""

import re

import numpy as np

# The right side of y(k), and the range of the uniform white input.
SYSTEMS: dict[str, tuple[str, tuple[float, float]]] = {
    "eq. 5.50": ("y1/(1 + y1**2) + u0**3", (-2, 2)),
    "bilinear": ("0.6*y1 + 0.8*u1 - 0.3*y1*u1", (-1, 1)),
    "Hammerstein": ("1.2*y1 - 0.5*y2 + 0.4*u1 + 0.3*u1**2 - 0.2*u2**3", (-1, 1)),
    "Duffing": ("1.4*y1 - 0.75*y2 - 0.15*y1**3 + 0.3*u1", (-1, 1)),
    "driven logistic": ("2.4*y1 - 2.4*y1**2 + 0.05 + 0.04*u1", (-1, 1)),
    "mixed lags": ("0.5*y1 + 0.8*u2 + u1**2 - 0.05*y2**2 + 0.5", (-1, 1)),
    "long products": ("0.3*y2 + 0.7*u1*u3 - 0.4*y1*u2**2 + 0.2*u3", (-1, 1)),
    "Monod": ("0.7*y1 + 0.9*u1/(0.4 + u1)", (0, 2)),
    "rational feedback": ("(0.8*y1 + u1)/(1 + 0.5*y2**2)", (-2, 2)),
    "Narendra 2": ("y1*y2*(y1 + 2.5)/(1 + y1**2 + y2**2) + u1", (-2, 2)),
    "Narendra 4": ("(y1*y2*y3*u1*(y3 - 1) + u0)/(1 + y2**2 + y3**2)", (-1, 1)),
}


def simulate(
    formula: str, span: tuple[float, float], samples: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The input and the clean output, once the start is forgotten."""
    u = np.random.default_rng(seed).uniform(*span, samples + 50)
    y, code = np.zeros_like(u), compile(re.sub(r"([uy])(\d)", r"\1[k-\2]", formula), "", "eval")
    for k in range(10, len(u)):
        y[k] = eval(code, {"u": u, "y": y, "k": k})
    return u[50:], y[50:]

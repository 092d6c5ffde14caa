"""Excitation signals, each between -1 and 1. `seed` is a number or a NumPy generator."""

from collections.abc import Callable
from typing import Any

import numpy as np


def white_noise(samples: int, seed: Any = 0, hold: int = 1) -> np.ndarray:
    """Independent and uniform. It takes `hold` like the others, and has no use for it."""
    return np.random.default_rng(seed).uniform(-1, 1, samples)


def steps(samples: int, seed: Any = 0, hold: int = 20) -> np.ndarray:
    """Uniform levels, each held for 1 to `hold` samples."""
    random = np.random.default_rng(seed)
    has_changed = np.zeros(samples, int)
    changes = np.cumsum(random.integers(1, hold + 1, samples))
    has_changed[changes[changes < samples]] = 1
    return random.uniform(-1, 1, samples)[np.cumsum(has_changed)]


def prbs(samples: int, seed: Any = 0, hold: int = 20) -> np.ndarray:
    """A binary sequence of maximal length, with a bit for each quarter of `hold` samples."""
    from scipy.signal import max_len_seq

    period = max(hold // 4, 1)
    count = -(-samples // period)
    state = np.random.default_rng(seed).integers(0, 2, max(count.bit_length(), 4))
    state[0] |= not state.any()
    return 2.0 * np.repeat(max_len_seq(len(state), state, count)[0], period)[:samples] - 1


def multisine(samples: int, seed: Any = 0, hold: int = 20) -> np.ndarray:
    """Equal sines with random phases, at every harmonic up to one cycle in `hold` samples."""
    lines = max(min(samples // hold, (samples - 1) // 2), 1)
    phases = np.random.default_rng(seed).uniform(0, 2 * np.pi, lines)
    signal = np.fft.irfft(np.concatenate([[0], np.exp(1j * phases)]), max(samples, 3))[:samples]
    return signal / np.abs(signal).max()


def mixed(samples: int, seed: Any = 0, hold: int = 20) -> np.ndarray:
    """Steps and white noise in turn, `5 * hold` samples of each."""
    random = np.random.default_rng(seed)
    is_noise = np.arange(samples) // (5 * hold) % 2 == 1
    return np.where(is_noise, white_noise(samples, random), steps(samples, random, hold))


def two_sines(samples: int = 500, seed: Any = 0, hold: int = 1) -> np.ndarray:
    """The book's test signal for k = 1, 2, ... (Obuchowicz 2003, eq. 5.33). It is not random."""
    k = np.arange(1, samples + 1)
    slow, fast = np.sin(2 * np.pi * k / 250), np.sin(2 * np.pi * k / 25)
    return np.where(k <= 250, slow, 0.8 * slow + 0.2 * fast)


SIGNALS: dict[str, Callable[..., np.ndarray]] = {
    signal.__name__.replace("_", "-"): signal
    for signal in (steps, prbs, multisine, white_noise, mixed, two_sines)
}

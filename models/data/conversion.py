"""Between a plant's signals and a network's: scaling, dead time and decimation."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from jaxevo.models.data.records import Records
from jaxevo.models.data.timing import Record


@dataclass(frozen=True)
class Conversion:
    """A network sees (u - u_mean) * u_gain, delayed, and gives (y - y_mean) / y_scale.

    Attributes:
        u_gain: 0 for an input that was constant in training.
        delays: The dead time of each input, in the model's samples.
        decimation: How many rows of a log make one such sample.
    """

    u_mean: np.ndarray
    u_gain: np.ndarray
    y_mean: np.ndarray
    y_scale: np.ndarray
    delays: np.ndarray
    decimation: int = 1

    @classmethod
    def standardising(cls, data: Records, decimation: int = 1) -> Self:
        u = np.concatenate([record.u for record in data.records])
        y = np.concatenate([record.y for record in data.records])
        gain = np.divide(1, u.std(axis=0), out=np.zeros(u.shape[1]), where=np.ptp(u, axis=0) > 0)
        delays = np.zeros(u.shape[1], int)
        return cls(u.mean(axis=0), gain, np.nanmean(y, 0), np.nanstd(y, 0), delays, decimation)

    @classmethod
    def identity(cls, inputs: int, outputs: int) -> Self:
        u, y = np.zeros(inputs), np.zeros(outputs)
        return cls(u, u + 1, y, y + 1, u.astype(int))

    @property
    def means(self) -> np.ndarray:
        """The outputs', then the inputs'."""
        return np.append(self.y_mean, self.u_mean)

    @property
    def deviations(self) -> np.ndarray:
        return np.append(self.y_scale, 1 / np.where(self.u_gain, self.u_gain, np.inf))

    def scaled_inputs(self, u: Any) -> Any:
        return (u - self.u_mean) * self.u_gain

    def scaled_outputs(self, y: np.ndarray) -> np.ndarray:
        return (y - self.y_mean) / self.y_scale

    def plant_outputs(self, y: Any) -> Any:
        return self.y_mean + self.y_scale * y

    def for_network(self, record: Record) -> tuple[np.ndarray, np.ndarray]:
        """The inputs and outputs of a record that is decimated already."""
        return delayed(self.scaled_inputs(record.u), self.delays), self.scaled_outputs(record.y)


def delayed(u: np.ndarray, delays: np.ndarray) -> np.ndarray:
    """Each input later by its delay, as if its first value had held before the record."""
    if not delays.any():
        return u
    return np.take_along_axis(u, np.maximum(np.arange(len(u))[:, None] - delays, 0), axis=0)


def with_last_outputs(u: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The inputs of series-parallel use: `u`, then the outputs measured one sample earlier."""
    return np.hstack([u, np.vstack([np.full_like(y[:1], np.nan), y[:-1]])])

"""Training and validation data, as they are, for the searches that users call directly."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np

from jaxevo.engine.cores import in_float64_on_cpu, without_lapack_threads
from jaxevo.errors import UsageError
from jaxevo.models.data.records import Records, paired
from jaxevo.models.model import Model
from jaxevo.models.networks import Network
from jaxevo.models.training.problem import windows_of
from jaxevo.models.training.windows import held_out_samples
from jaxevo.models.training.workshop import Workshop


@dataclass(frozen=True)
class Bench:
    """Networks start at zero here, and nothing is scaled."""

    data: Records
    shop: Workshop
    flat: bool

    @property
    def power(self) -> float:
        """The held-out outputs' mean square. A held-out error over it is the book's J_T."""
        windows = self.shop.windows
        return float(np.mean(windows.y[windows.held_out] ** 2))

    @property
    def digest(self) -> str:
        arrays = jax.tree.leaves(self.shop.windows)
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()

    def model(self, network: Network, weights: Any) -> Model:
        with in_float64_on_cpu():
            return Model.of(network, weights, self.data, False, self.flat)


@contextmanager
def bench_for(make: Any, u: Any, y: Any, validation: Any) -> Iterator[tuple[Bench, Any]]:
    """The bench, and `make` if that is a network, else the one it makes for so many signals.

    `validation` is another pair (u, y). Without it, the last quarter of the data is held out.
    """
    data = paired(u, y)
    if validation is None:
        held_out = held_out_samples(list(map(len, data.records)))
    else:
        count = len(data.records)
        data = paired(validation[0], validation[1], into=replace(data, records=list(data.records)))
        held_out = [np.full(len(record), i >= count) for i, record in enumerate(data.records)]
    sizes = {"inputs": len(data.inputs), "outputs": len(data.outputs)}
    network = make if isinstance(make, Network) else make(**sizes)
    with in_float64_on_cpu(), without_lapack_threads():
        windows = windows_of(network, data, held_out=held_out)
        if not (windows.held_out.any() and windows.fitted.any()):
            raise UsageError("There are too few outputs to both fit and validate a network.")
        yield Bench(data, Workshop(windows, lambda *_: None), np.ndim(y) == 1), network

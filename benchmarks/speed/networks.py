"""Populations of networks, and identification from end to end."""

import functools
import tempfile
from typing import Any

import numpy as np
from scipy.stats import gmean

from benchmarks.common import print_table, seconds
from benchmarks.speed import plain_networks
from benchmarks.speed.command_line import measure
from jaxevo import models
from jaxevo.engine.backend import on_cpu

# Inputs, hidden layers, outputs, networks and samples. Nothing was tuned on the last two.
SHAPES = [
    (1, (5,), 1, 2048, 500),
    (1, (5,), 1, 128, 20_000),
    (1, (10, 10), 1, 1024, 500),
    (4, (8,), 2, 8192, 200),
    (3, (7, 3), 1, 700, 3000),
    (2, (24,), 3, 333, 1500),
]


def _case(network: models.Network, count: int, samples: int) -> tuple[np.ndarray, ...]:
    random = np.random.default_rng(0)
    u, y = (random.uniform(-1, 1, (samples, n)) for n in (network.inputs, network.outputs))
    return tuple(a.astype(np.float32) for a in (network.random_weights(count), u, y))


def _compared(ours: Any, peers: dict[str, Any], steps: int) -> dict[str, float]:
    first, expected = seconds(ours), ours()
    own = seconds(ours, 7)
    row = {"million neuron steps/s": steps / own / 1e6, "compile s": first - own}
    for name, peer in peers.items():
        # Unstable networks have no finite error, and slow filters round differently.
        is_close = np.isclose(peer(), expected, rtol=0.01) | np.isinf(expected)
        assert is_close.mean() > 0.97, f"{name} computes something else"
        row[f"× {name}"] = seconds(peer, 3) / own  # noqa: RUF001
    return row


def populations(quick: bool) -> None:
    rows, in_numba = [], plain_networks.numba_dmlp() if on_cpu() and not quick else None
    for inputs, hidden, outputs, count, samples in [(1, (5,), 1, 32, 50)] if quick else SHAPES:
        network = models.DMLP(inputs=inputs, hidden=hidden, outputs=outputs)
        weights, u, y = _case(network, count * (1 if on_cpu() else 128), samples)
        peers = {"plain JAX": functools.partial(plain_networks.plain_dmlp(network), weights, u, y)}
        if in_numba:
            peers["numba"] = functools.partial(
                in_numba, *plain_networks.padded_for_numba(network, weights), u, y
            )
        ours = functools.partial(models.evaluate, network, weights, u, y)
        row = {"network": network.structure(), "population": len(weights), "samples": samples}
        rows.append(row | _compared(ours, peers, len(weights) * samples * sum(network.widths)))
    ratios = {
        name: gmean([row[name] for row in rows])
        for name in rows[0]
        if "JAX" in name or "numba" in name
    }
    print_table("DMLP populations", [*rows, {"network": "geometric mean", **ratios}])

    rows = []
    for inputs, neurons, count, samples in (
        [(2, 2, 32, 20)] if quick else [(5, 3, 5625, 80), (5, 3, 512, 1000), (8, 6, 1500, 300)]
    ):
        general = models.DGNN(inputs=inputs, kinds=(3,) * neurons)
        weights, u, y = _case(general, count * (1 if on_cpu() else 64), samples)
        peers = {"plain JAX": functools.partial(plain_networks.plain_dgnn(general), weights, u, y)}
        ours = functools.partial(models.evaluate, general, weights, u, y)
        row = {"inputs": inputs, "neurons": neurons, "population": len(weights), "samples": samples}
        rows.append(row | _compared(ours, peers, len(weights) * samples * (neurons + 1)))
    print_table("DGNN populations", rows)


def growth(quick: bool) -> None:
    rows = []
    for samples in [1000] if quick else [1000, 10_000, 100_000, 10**6]:
        with tempfile.TemporaryDirectory() as folder:
            log, model = f"{folder}/log.csv", f"{folder}/model"
            commands = {
                "plant": f"plant two-tank --samples {samples} --noise 0.1 --out {log}",
                "identify": f"identify {log} --inputs q1 --outputs h2 --effort quick --out {model}",
                "simulate": f"simulate {model} {log} --out FOLDER",
            }
            row: dict[str, Any] = {"samples": f"{samples:,}"}
            for name, command in commands.items():
                measured = measure(command)
                row |= {f"{name} s": measured["seconds"], f"{name} MB": measured["peak MB"]}
            rows.append(row)
    print_table("Whole commands on longer logs, with an empty compilation cache", rows)

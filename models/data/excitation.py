"""Whether the data can support a model at all."""

import numpy as np

from jaxevo.errors import UsageError
from jaxevo.models.data.records import Records

FEWEST_SAMPLES, MOST_SIGNALS = 30, 64
_ONE_FREQUENCY, _MAIN_LOBE = 0.99, 2


def check_information(data: Records) -> None:
    """Refuses data that cannot give a model, and notes what will weaken one."""
    if not (data.inputs and data.outputs):
        raise UsageError("A model needs at least one input and one output.")
    u = np.concatenate([record.u for record in data.records])
    y = np.concatenate([record.y for record in data.records])
    for name, column in zip(data.outputs, y.T, strict=True):
        if (known := int(np.isfinite(column).sum())) < FEWEST_SAMPLES:
            raise UsageError(
                f"The output {name} has {known} values, and a model needs at least "
                f"{FEWEST_SAMPLES}. Each row must be a sample and each column a signal."
            )
        if np.nanmin(column) == np.nanmax(column):
            raise UsageError(f"The output {name} is constant, so there is nothing to model.")
        if missing := len(column) - known:
            data.note(f"{missing:,} values of {name} are missing, and left out of the fit.")
    if u.shape[1] + y.shape[1] > MOST_SIGNALS:
        raise UsageError(
            f"A model takes at most {MOST_SIGNALS} signals, not {u.shape[1] + y.shape[1]}."
        )

    varies = np.ptp(u, axis=0) > 0
    if not varies.any():
        raise UsageError(
            f"No input varies ({', '.join(data.inputs)}), so no response can be learnt."
        )
    for name in np.array(data.inputs)[~varies]:
        data.note(f"The input {name} is constant. The model ignores it.")
    names, u = np.array(data.inputs)[varies], u[:, varies]
    for name, column in zip(names, u.T, strict=True):
        if _is_one_sine(column):
            data.note(
                f"The input {name} is nearly a single sine, so the data excite the plant too "
                "little: the model will hold at that frequency alone."
            )
    sizes, directions = np.linalg.eigh(np.atleast_2d(np.corrcoef(u.T)))
    if sizes[0] < 1e-8:
        tied = ", ".join(names[np.abs(directions[:, 0]) > 0.01])
        data.note(f"The inputs {tied} move together, so their effects cannot be told apart.")


def _is_one_sine(signal: np.ndarray) -> bool:
    power = np.abs(np.fft.rfft((signal - signal.mean()) * np.hanning(len(signal)))) ** 2
    peak = int(np.argmax(power))
    lobe = power[max(peak - _MAIN_LOBE, 0) : peak + _MAIN_LOBE + 1].sum()
    return bool(peak > 0 and lobe > _ONE_FREQUENCY * power.sum())

"""One log of y(k) = 0.8 y(k-1) + u(k-1), and what it takes to save and read it."""

import warnings

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from jaxevo import models

ROWS = 200
K = np.arange(ROWS)
U = np.random.default_rng(0).normal(size=ROWS).round(3)
LOG = pd.DataFrame({"u": U, "y": lfilter([0, 1], [1, -0.8], U).round(4)})


def moments(step, start="2024-03-11"):
    return pd.date_range(start, periods=ROWS, freq=pd.Timedelta(seconds=step))


def timed(name, stamps):
    return pd.concat([pd.Series(stamps, name=name), LOG], axis=1)


def saved(folder, content, name="log.csv"):
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=False)
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def read(data, inputs="u", outputs="y", **options):
    """The warnings are also in the result's notes."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", models.DataWarning)
        return models.read_records(data, inputs, outputs, **options)


def assert_is_the_log(data, sample_time=None, note=None, log=LOG):
    (record,) = data.records
    np.testing.assert_allclose(np.hstack([record.u, record.y]), log, rtol=1e-12)
    if sample_time is None:
        assert data.sample_time is None
    else:
        np.testing.assert_allclose(data.sample_time, sample_time, rtol=1e-5)
    assert [note in text for text in data.notes] == ([True] if note else [])

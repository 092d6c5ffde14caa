"""The device in use. It decides how numbers are computed, never which."""

import warnings
from typing import Any

import jax


def local_devices() -> list[Any]:
    """Every device of this host, unless `jax.default_device` names one."""
    chosen = jax.config.jax_default_device  # type: ignore[attr-defined]
    return (
        jax.local_devices(backend=chosen) if chosen is None or isinstance(chosen, str) else [chosen]
    )


def on_cpu() -> bool:
    return bool(local_devices()[0].platform == "cpu")


def host_device() -> Any:
    """The CPU, for work that is one long chain of small steps; without one, the device in use."""
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        device = local_devices()[0]
    platforms = jax.config.jax_platforms  # type: ignore[attr-defined]
    warnings.warn(
        f"JAX_PLATFORMS={platforms} leaves JAX without its CPU backend, so work that is much "
        f"faster there runs on the {device.platform}. Set JAX_PLATFORMS={platforms},cpu.",
        stacklevel=1,
    )
    return device

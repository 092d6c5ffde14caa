"""GPU kernels that are generated from JAX functions, with a thread for each lane."""

from jaxevo.engine.kernels.mapping import in_one_kernel

__all__ = ["in_one_kernel"]

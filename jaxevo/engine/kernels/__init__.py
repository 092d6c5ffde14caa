"""GPU kernels that are generated from JAX functions, with a thread for each lane."""

from jaxevo.engine.kernels.mapping import in_gpu_kernel

__all__ = ["in_gpu_kernel"]

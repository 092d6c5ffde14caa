"""Compiling a kernel's text for an NVIDIA card, and having XLA launch it."""

import functools
import re
from collections.abc import Sequence
from typing import Any

import jax
from jax import Array

PLATFORM = "cuda"
_PRELUDE = """#define KERNEL extern "C" __global__
#define THREAD (blockIdx.x * (long long)blockDim.x + threadIdx.x)
"""
# Small blocks spread a few thousand lanes over many multiprocessors, and still fill a card.
_BLOCK = 64


def is_nvidia(device: Any) -> bool:
    return device.platform == "gpu" and "cuda" in device.client.platform_version


@functools.lru_cache(maxsize=64)
def compiled_to_ptx(text: str) -> str:
    """For a T4, or any later card, whose driver finishes the compilation."""
    from cuda.bindings import nvrtc

    _, program = nvrtc.nvrtcCreateProgram((_PRELUDE + text).encode(), b"run.cu", 0, [], [])
    try:
        options = [b"-arch=compute_75", b"--disable-warnings"]
        (failure,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        if failure:
            log = bytes(nvrtc.nvrtcGetProgramLogSize(program)[1])
            nvrtc.nvrtcGetProgramLog(program, log)
            raise RuntimeError(f"NVRTC cannot compile a kernel: {log.decode()}")
        ptx = bytes(nvrtc.nvrtcGetPTXSize(program)[1])
        nvrtc.nvrtcGetPTX(program, ptx)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    # A driver refuses a version newer than it knows, and pip installs the newest compiler.
    return re.sub(r"\.version \S+", ".version 8.0", ptx.decode().rstrip("\0"), count=1)


def launch(
    text: str, threads: int, inputs: Sequence[Array], outputs: Sequence[jax.ShapeDtypeStruct]
) -> Sequence[Array]:
    """The outputs of the kernel `run` in `text`. XLA makes the call, so it works inside `jit`."""
    escaped = re.sub(r'[\\"\n\t]', lambda found: f"\\{ord(found[0]):02X}", compiled_to_ptx(text))
    output_indices = list(range(len(inputs), len(inputs) + len(outputs)))
    settings = (
        f'{{name = "run", kernel_type = "ptx", kernel_data = "{escaped}", '
        f"grid_x = {-(-threads // _BLOCK)}, grid_y = 1, grid_z = 1, "
        f"block_x = {_BLOCK}, block_y = 1, block_z = 1, "
        f"shared_mem_bytes = 0, output_indices = {output_indices}}}"
    )
    call = jax.ffi.ffi_call(
        "__gpu$xla.gpu.ptx", outputs, custom_call_api_version=2, legacy_backend_config=settings
    )
    return call(*inputs)

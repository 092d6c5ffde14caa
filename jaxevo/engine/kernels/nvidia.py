"""Compiling a kernel's text for an NVIDIA card, and having XLA launch it."""

import functools
import hashlib
import re
from collections.abc import Sequence
from typing import Any

import jax
from jax import Array

from jaxevo.engine.kernels.expressions import Inexpressible

PLATFORM = "cuda"
_PRELUDE = """#define KERNEL extern "C" __global__ void {name}
#define THREAD (blockIdx.x * (long long)blockDim.x + threadIdx.x)
"""
# Small blocks spread a few thousand lanes over many multiprocessors, and still fill a card.
_BLOCK = 64


def is_nvidia(device: Any) -> bool:
    return device.platform == "gpu" and "cuda" in device.client.platform_version


def _name_of(text: str) -> str:
    return f"rollout_{hashlib.sha256(text.encode()).hexdigest()[:16]}"


@functools.lru_cache(maxsize=64)
def compiled_to_ptx(text: str) -> str:
    """For a T4, or any later card, whose driver finishes the compilation."""
    from cuda.bindings import nvrtc

    source = _PRELUDE.format(name=_name_of(text)) + text
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"rollout.cu", 0, [], [])
    try:
        options = [b"-arch=compute_75", b"--disable-warnings"]
        (failure,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        if failure:
            log = bytes(nvrtc.nvrtcGetProgramLogSize(program)[1])
            nvrtc.nvrtcGetProgramLog(program, log)
            raise Inexpressible(f"a text that NVRTC refuses: {log.decode()}")
        ptx = bytes(nvrtc.nvrtcGetPTXSize(program)[1])
        nvrtc.nvrtcGetPTX(program, ptx)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    # A driver refuses a version newer than it knows, and pip installs the newest compiler.
    return re.sub(r"\.version \S+", ".version 8.0", ptx.decode().rstrip("\0"), count=1)


def launch(
    text: str, threads: int, inputs: Sequence[Array], outputs: Sequence[jax.ShapeDtypeStruct]
) -> Sequence[Array]:
    """The outputs of the kernel in `text`. XLA makes the call, so it works inside `jit`."""
    escaped = re.sub(r'[\\"\n\t]', lambda found: f"\\{ord(found[0]):02X}", compiled_to_ptx(text))
    output_indices = list(range(len(inputs), len(inputs) + len(outputs)))
    settings = (
        f'{{name = "{_name_of(text)}", kernel_type = "ptx", kernel_data = "{escaped}", '
        f"grid_x = {-(-threads // _BLOCK)}, grid_y = 1, grid_z = 1, "
        f"block_x = {_BLOCK}, block_y = 1, block_z = 1, "
        f"shared_mem_bytes = 0, output_indices = {output_indices}}}"
    )
    call = jax.ffi.ffi_call(
        "__gpu$xla.gpu.ptx", outputs, custom_call_api_version=2, legacy_backend_config=settings
    )
    return call(*inputs)

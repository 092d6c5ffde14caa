"""A card for machines that have none: the same text, compiled for the host under a sanitiser."""

import contextlib
import hashlib
import subprocess
import sys

import jax
import numpy as np
import pytest

from jaxevo.engine import backend
from jaxevo.engine.kernels import mapping, nvidia

HAS_NVRTC = sys.platform == "linux"
PRELUDE = """
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#define KERNEL static void run
#define THREAD current
static long long current;
"""
# Every array is a block of its own on the heap, so that the sanitiser sees an index past its end.
MAIN = """
int main(int count, char **words) {
  void *arrays[512];
  long long threads = atoll(words[1]), inputs = atoll(words[2]);
  for (int i = 0; i < count - 3; i++) {
    size_t size = atoll(words[3 + i]);
    arrays[i] = malloc(size);
    if (i < inputs && fread(arrays[i], 1, size, stdin) != size) return 1;
  }
  for (current = 0; current < threads + 64; current++) run(ARGUMENTS);
  for (int i = inputs; i < count - 3; i++) fwrite(arrays[i], 1, atoll(words[3 + i]), stdout);
  return 0;
}
"""


def compile_for_host(text, arrays, folder):
    program = folder / hashlib.sha256(text.encode()).hexdigest()
    if not program.exists():
        main = MAIN.replace("ARGUMENTS", ", ".join(f"arrays[{i}]" for i in range(arrays)))
        checks = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
        command = ["cc", *checks, "-xc", "-", "-lm", "-o", program]
        subprocess.run(command, input=PRELUDE + text + main, text=True, check=True)
    return program


def run_on_host(program, threads, inputs, outputs):
    inputs = [np.asarray(array) for array in inputs]
    sizes = [array.size * array.dtype.itemsize for array in (*inputs, *outputs)]
    written = subprocess.run(
        [program, *map(str, (threads, len(inputs), *sizes))],
        input=b"".join(array.tobytes() for array in inputs),
        stdout=subprocess.PIPE,
        env={"ASAN_OPTIONS": "detect_leaks=0"},
        check=True,
    ).stdout
    parts = np.split(
        np.frombuffer(written, np.uint8), np.cumsum(sizes[len(inputs) : -1], dtype=int)
    )
    return [part.view(o.dtype).reshape(o.shape) for part, o in zip(parts, outputs, strict=True)]


@pytest.fixture
def card(monkeypatch, tmp_path):
    """A context in which the GPU's forms run. It gives the list of the kernels' texts."""
    texts, on_real_card = [], nvidia.launch

    def on_host(text, threads, inputs, outputs):
        if HAS_NVRTC:
            assert ".entry rollout_" in nvidia.compiled_to_ptx(text)
        program = compile_for_host(text, len(inputs) + len(outputs), tmp_path)
        # As bytes, since a callback's thread may have another precision.
        as_bytes = [jax.ShapeDtypeStruct((o.size * o.dtype.itemsize,), np.uint8) for o in outputs]

        def call(*arrays):
            results = run_on_host(program, threads, arrays, outputs)
            return [result.ravel().view(np.uint8) for result in results]

        results = jax.pure_callback(call, as_bytes, *(a.ravel().view(np.uint8) for a in inputs))
        return [r.view(o.dtype).reshape(o.shape) for r, o in zip(results, outputs, strict=True)]

    def launch(text, *arguments):
        outputs = (on_real_card if jax.default_backend() == "gpu" else on_host)(text, *arguments)
        texts.append(text)
        return outputs

    @contextlib.contextmanager
    def context():
        with monkeypatch.context() as patch:
            patch.setattr(nvidia, "launch", launch)
            if jax.default_backend() == "cpu":
                patch.setattr(nvidia, "PLATFORM", "cpu")
                patch.setattr(mapping, "_can_launch", lambda device: True)
                patch.setattr(backend.on_cpu, "__code__", (lambda: False).__code__)
            else:
                assert mapping._can_launch(jax.devices()[0])
                texts.clear()
            jax.clear_caches()
            yield texts
        jax.clear_caches()

    return context


@pytest.fixture
def cpu():
    """A context in which the CPU's forms run, on any machine."""
    return lambda: jax.default_device(jax.devices("cpu")[0])

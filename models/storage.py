"""One safetensors file for nested JSON with arrays in it. Opening one runs no code."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from jaxevo.errors import UsageError
from jaxevo.files import Output

T = TypeVar("T")
_TENSOR = "$tensor"


def save(
    path: str | os.PathLike[str], kind: str, version: int, content: Any, overwrite: bool
) -> None:
    from safetensors import numpy as safetensors

    tensors: dict[str, np.ndarray] = {}

    def set_aside(array: Any) -> Any:
        if not isinstance(array, np.ndarray):
            return array.item()
        tensors[name := str(len(tensors))] = np.array(array, order="C")
        return {_TENSOR: name}

    text = json.dumps(content, default=set_aside)
    header = {"format": f"jaxevo-{kind}", "format_version": version}
    header |= {"sha256": _digest(text, tensors), "content": text}
    # One entry, since safetensors writes several in an order that varies.
    Output(path, overwrite).write(safetensors.save(tensors, {"jaxevo": json.dumps(header)}))


def load(path: str | os.PathLike[str], kind: str, version: int, build: Callable[[Any], T]) -> T:
    """`build(content)`, or an error that says what is wrong with the file."""
    from safetensors import SafetensorError, safe_open

    file = Path(path).expanduser()
    if not file.is_file():
        raise UsageError(f"There is no file {file}.")
    try:
        with safe_open(file, "np") as stored:
            header = json.loads(stored.metadata()["jaxevo"])
            tensors = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
        if header["format"] != f"jaxevo-{kind}":
            raise ValueError(f"it holds a {header['format']}")
        if header["format_version"] != version:
            raise ValueError(f"its format version is {header['format_version']}; upgrade jaxevo")
        if header["sha256"] != _digest(header["content"], tensors):
            raise ValueError("its checksum is wrong, so it is damaged")
        return build(
            json.loads(
                header["content"], object_hook=lambda d: tensors[d[_TENSOR]] if _TENSOR in d else d
            )
        )
    except SafetensorError as error:
        raise UsageError(f"{file} is not a jaxevo {kind}, or is damaged: {error}") from error
    except (ValueError, KeyError, TypeError, AttributeError, IndexError) as error:
        cause = error if isinstance(error, ValueError) else "its content is of another kind"
        raise UsageError(f"{file} cannot be read as a jaxevo {kind}: {cause}.") from error


def _digest(text: str, tensors: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(text.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name}{tensor.dtype}{tensor.shape}".encode() + tensor.tobytes())
    return digest.hexdigest()

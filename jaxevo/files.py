"""Writing files so that nothing is lost."""

import hashlib
import os
import posixpath
import shutil
import stat
import uuid
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from jaxevo.errors import UsageError

UNFINISHED = ".unfinished"
# Checksums of the outputs in a folder. They lie beside the outputs, so that they move with them.
RECEIPTS = ".jaxevo-outputs"
# A name with one of these promises a format that no model, detector or sweep has.
_OTHER_FORMATS = frozenset(
    ".csv .tsv .txt .xls .xlsx .ods .parquet .feather .mat .npy .npz .h5 .hdf5 .nc .zarr .db "  # noqa: SIM905
    ".json .toml .yaml .yml .xml .html .htm .md .tex .docx .pdf .png .jpg .jpeg .svg .gif "
    ".py .ipynb .c .h .m .pkl .pickle .joblib .pt .onnx .fmu .zip .gz .tar".split()
)

FilePath = str | os.PathLike[str]


def write_atomically(path: Path, write: Callable[[IO[bytes]], object]) -> None:
    """Replaces `path` with what `write` writes, or leaves it as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}{UNFINISHED}")
    try:
        with draft.open("xb") as file:
            with suppress(OSError):
                shutil.copymode(path, draft)
            write(file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def refuse_misleading_name(path: Path) -> None:
    """For a file or folder in a format of jaxevo's own."""
    if path.suffix.lower() in _OTHER_FORMATS:
        raise UsageError(
            f"{path} would not be a {path.suffix} file, since jaxevo stores this in a format of "
            "its own. Choose a name without that ending."
        )


@dataclass(frozen=True)
class Output:
    """A file that the user named, and the one rule for replacing it.

    An existing file is replaced only if `overwrite` is set, or if it is an earlier output of the
    same `kind` and `origin` that has not been edited since.

    Attributes:
        name: The path as the user gave it.
        overwrite: Whether the user asked to replace whatever is there.
        suffixes: The endings of the formats that can be written; None for jaxevo's own format.
        kind: What writes it. None for a result that a repeated command must not replace.
        origin: The sweep, model or detector that it is made from.
    """

    name: FilePath
    overwrite: bool = False
    suffixes: Collection[str] | None = None
    kind: str | None = None
    origin: FilePath | None = None

    @property
    def path(self) -> Path:
        return Path(self.name).expanduser()

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def is_taken(self) -> bool:
        """Whether something is there that may not be replaced."""
        return os.path.lexists(self.path) and not (self.overwrite or self._is_earlier_output())

    def check(self) -> None:
        """Raises the error that `write` would, so that it can come before the work."""
        self.check_format()
        target = _resolved(self.path)
        if self.path.exists() and not self.path.is_file():
            raise UsageError(f"{self.path} is a folder or a device, where a file must be named.")
        if self.is_taken:
            why = ", and is not an unedited output of this same command" if self.kind else ""
            raise UsageError(
                f"{self.path} exists{why}. "
                "Choose another name, or replace it with overwrite=True or --overwrite."
            )
        folder = next(parent for parent in target.parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise UsageError(f"{self.path} cannot be written: {folder} is no writable folder.")

    def check_format(self) -> None:
        if self.suffixes is None:
            refuse_misleading_name(self.path)
        elif self.suffix not in self.suffixes:
            endings = ", ".join(sorted(filter(None, self.suffixes)))
            raise UsageError(f"{self.path} has no ending that can be written. Valid: {endings}.")

    def write(self, content: bytes) -> None:
        """Writes `content`. A file that holds just that already is left as it is."""
        target = _resolved(self.path)
        is_same_size = target.is_file() and target.stat().st_size == len(content)
        if is_same_size and target.read_bytes() == content:
            return
        self.check()
        # The receipt goes first, so that a kill leaves no output without one.
        self._add_receipt(hashlib.sha256(content).hexdigest())
        write_atomically(target, lambda file: file.write(content))

    def _is_earlier_output(self) -> bool:
        receipts = self._receipts()
        if not (self.kind and self.path.is_file() and receipts.is_file()):
            return False
        # Taking away the right to write is a way to say "keep this".
        if not self.path.stat().st_mode & stat.S_IWUSR:
            return False
        with self.path.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
        return self._receipt(checksum) in receipts.read_bytes()

    def _add_receipt(self, checksum: str) -> None:
        receipts = self._receipts()
        if self.kind and not receipts.is_symlink():
            receipts.parent.mkdir(parents=True, exist_ok=True)
            # Appending needs no lock. If the file is another user's, a repeat has to ask.
            with suppress(PermissionError), receipts.open("ab") as file:
                file.write(self._receipt(checksum))

    def _receipts(self) -> Path:
        return _resolved(self.path).with_name(RECEIPTS)

    def _receipt(self, checksum: str) -> bytes:
        target = _resolved(self.path)
        origin = _resolved(self.origin or target).as_posix()
        route = posixpath.relpath(origin, target.parent.as_posix())
        digest = hashlib.sha256(os.fsencode(f"{checksum}\0{self.kind}\0{route}\0{target.name}"))
        return f"{digest.hexdigest()}\n".encode()


def check_outputs(outputs: Iterable[Output | None], inputs: Collection[FilePath | None]) -> None:
    """Refuses a command's outputs before its work. None stands for an option that is not given."""
    named: set[Path] = set()
    for output in filter(None, outputs):
        refuse_inputs(output.path, inputs)
        if _resolved(output.path) in named:
            raise UsageError(f"{output.path} is named for two outputs. Give each its own file.")
        named.add(_resolved(output.path))
        output.check()


def refuse_inputs(path: FilePath, inputs: Collection[FilePath | None]) -> None:
    """An input is never an output, even on request. It may be a folder that is read whole."""
    target = _resolved(path)
    for source in map(_resolved, filter(None, inputs)):
        is_same_file = target.exists() and source.exists() and target.samefile(source)
        if is_same_file or target.is_relative_to(source):
            raise UsageError(f"{path} is being read, so it cannot be written. Choose another name.")


def _resolved(path: FilePath) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))

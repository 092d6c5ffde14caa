"""Running batches on every core and device of this host."""

import itertools
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, wait
from contextlib import closing
from typing import Any, Protocol

import jax

from jaxevo.engine import tiles
from jaxevo.engine.caches import MOST_PROGRAMS
from jaxevo.engine.cores import core_count
from jaxevo.engine.threads import DaemonPool
from jaxevo.sweeps.batches import Batch, Lanes
from jaxevo.sweeps.worker import Report, Worker

CHECKPOINT_SECONDS = 30.0
# With a second tile, a GPU works while the host handles the first one's results.
_TILES_ON_A_GPU = 2
_MOST_COMPILERS = 8


class Receiver(Protocol):
    """Gets the workers' output, one call at a time."""

    @property
    def takes_checkpoints(self) -> bool: ...

    def report(self, report: Report) -> None: ...

    def checkpoint(self, name: str, lanes: Lanes) -> None: ...


def tiles_in_flight(devices: Sequence[Any]) -> int:
    """A tile for each core that this process may use, or two for each GPU."""
    if devices[0].platform == "cpu":
        return max(core_count(), len(devices))
    return _TILES_ON_A_GPU * len(devices)


def execute(
    batches: Sequence[Batch], seats: Sequence[Any], stride: int, receiver: Receiver
) -> None:
    """Works through `batches` with a tile on each device in `seats`.

    After Ctrl-C or an error, the workers have a few seconds to hand in what they have.
    """
    crew = _Crew(batches, len(seats), stride, receiver)
    # On a CPU the workers compile for themselves, as no core is spare.
    ahead = [] if seats[0].platform == "cpu" else sorted(batches, key=lambda batch: -batch.work)
    compilers = DaemonPool(min(core_count(), _MOST_COMPILERS))
    with closing(crew), compilers, DaemonPool(len(seats)) as pool:
        try:
            # Any more could be dropped again before their turn.
            for batch, device in zip(ahead[: MOST_PROGRAMS // 2], itertools.cycle(seats)):
                compilers.submit(crew.compile, batch, device)
            workers = [pool.submit(crew.work, device) for device in seats]
            ended = wait(workers, return_when=FIRST_EXCEPTION).done
        finally:
            crew.stopping.set()
    for worker in ended:
        worker.result()


class _Crew:
    def __init__(
        self, batches: Sequence[Batch], size: int, stride: int, receiver: Receiver
    ) -> None:
        self._batches, self._size, self._stride, self._receiver = batches, size, stride, receiver
        self._staff: Counter[tuple[Batch, Any]] = Counter()
        self._claiming, self._receiving = threading.Lock(), threading.Lock()
        self._is_closed = False
        self.stopping = threading.Event()

    def close(self) -> None:
        """From now on the receiver hears nothing from a worker that was left behind."""
        with self._receiving:
            self._is_closed = True

    def compile(self, batch: Batch, device: Any) -> None:
        with jax.enable_x64(batch.program.x64):
            tiles.compiled(batch.program, batch.table, device)

    def work(self, device: Any) -> None:
        while claimed := self._claim(device):
            batch, resumed = claimed
            with jax.enable_x64(batch.program.x64):
                self._drive(Worker(batch, device, self._stride, self._size, resumed))

    def _claim(self, device: Any) -> tuple[Batch, Lanes | None] | None:
        """A batch of its own if one is left: every tile on a batch has to drain at its end."""

        def has_room(batch: Batch) -> bool:
            shares_a_gpu = device.platform != "cpu" and self._staff[batch, device]
            return bool(batch.interrupted) or batch.waiting > 2 * batch.program.layout.width * bool(
                shares_a_gpu
            )

        with self._claiming:
            unfinished = list(filter(has_room, self._batches))
            if not unfinished or self.stopping.is_set():
                return None
            batch = min(unfinished, key=lambda batch: (self._staff[batch, None], -batch.work))
            self._staff.update([(batch, None), (batch, device)])
            return batch, batch.interrupted.pop() if batch.interrupted else None

    def _drive(self, worker: Worker) -> None:
        name, saved = uuid.uuid4().hex, time.monotonic()
        while worker.has_work:
            is_stopping = self.stopping.is_set()
            is_due = is_stopping or time.monotonic() - saved > CHECKPOINT_SECONDS
            if is_due and self._receiver.takes_checkpoints:
                if not worker.can_pause:
                    self._send(self._receiver.report, worker.advance(to_pause=True))
                self._send(self._receiver.checkpoint, name, worker.live_lanes())
                saved = time.monotonic()
            if is_stopping:
                return
            self._send(self._receiver.report, worker.advance())

    def _send(self, receive: Callable[..., None], *output: Any) -> None:
        with self._receiving:
            if not self._is_closed:
                receive(*output)

"""Work that runs beside the loop: for real on the robot, and with a modelled latency in replay and simulation."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Job(Generic[_Result]):
    future: Future[_Result]
    due_ns: int | None = None
    """The message time before which a modelled result is withheld."""

    def done(self, now_ns: int) -> bool:
        return self.future.done() and (self.due_ns is None or now_ns >= self.due_ns)


class Worker(Protocol):
    def submit(self, work: Callable[[], _Result], now_ns: int) -> Job[_Result]: ...

    def close(self) -> None: ...


class ModelledWorker:
    """Gives each result after a fixed latency in message time, so that a run never depends on the machine's load."""

    def __init__(self, latency_s: float) -> None:
        self._latency_ns = round(latency_s * 1e9)
        self._waiting: list[tuple[Callable[[], Any], Future[Any]]] = []

    def submit(self, work: Callable[[], _Result], now_ns: int) -> Job[_Result]:
        future: Future[_Result] = Future()
        self._waiting.append((work, future))
        return Job(future, now_ns + self._latency_ns)

    @property
    def has_work(self) -> bool:
        return bool(self._waiting)

    def run_waiting(self) -> None:
        """Do the submitted work. Hosts call this between cycles, which times it apart."""
        waiting, self._waiting = self._waiting, []
        for work, future in waiting:
            future.set_result(work())

    def close(self) -> None:
        self._waiting.clear()


class ThreadWorker:
    """For work that releases the GIL, such as reading tiles."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(max_workers=1)

    def submit(self, work: Callable[[], _Result], now_ns: int) -> Job[_Result]:
        return Job(self._executor.submit(work))

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)

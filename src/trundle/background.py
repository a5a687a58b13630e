"""Work that runs beside the loop: for real on the robot, and with a modelled latency in replay and simulation."""

import ctypes
import math
import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, Generic, Protocol, TypeVar

from trundle.errors import JobFailed

FORK = multiprocessing.get_context("fork")
_PR_SET_PDEATHSIG = 1
_Result = TypeVar("_Result")
_Tag = TypeVar("_Tag")
_HUNG_S = 2.0  # Twice the age at which a mask counts as late, so that the robot slows before it stops.


@dataclass(frozen=True)
class Job(Generic[_Result]):
    future: Future[_Result]
    """Cancelled if the work had to be killed."""
    due: Callable[[int], bool] = lambda now_ns: True
    """Whether a result that is ready may be known at a message time."""

    def done(self, now_ns: int) -> bool:
        return self.future.done() and self.due(now_ns)


class Worker(Protocol):
    def submit(self, work: Callable[[], _Result], now_ns: int) -> Job[_Result]: ...

    def close(self) -> None: ...


class ModelledWorker:
    """Gives each result after a latency in message time, so that a run never depends on the machine's load."""

    def __init__(self, latency_s: float | Callable[[Any], float]) -> None:
        """The latency is fixed, or follows from the result."""
        self._latency_s = latency_s
        self.stalled = False
        """While set, no work gets done, as when a GPU hangs."""
        self._waiting: list[tuple[Callable[[], Any], Future[Any]]] = []

    def submit(self, work: Callable[[], _Result], now_ns: int) -> Job[_Result]:
        future: Future[_Result] = Future()
        self._waiting.append((work, future))

        def due(later_ns: int) -> bool:
            latency_s = self._latency_s(future.result()) if callable(self._latency_s) else self._latency_s
            return abs(later_ns - now_ns) >= round(latency_s * 1e9)

        return Job(future, due)

    @property
    def has_work(self) -> bool:
        return bool(self._waiting) and not self.stalled

    def run_waiting(self) -> None:
        """Do the submitted work. Hosts call this between cycles, which times it apart."""
        waiting, self._waiting = self._waiting, []
        for work, future in waiting:
            future.set_result(work())

    def close(self) -> None:
        self._waiting.clear()


class Liveness:
    """Whether a worker gets its work done. A thread that only says so would go on while a network hangs."""

    def __init__(self, planned_s: float = 0.0) -> None:
        """`planned_s` is how long a piece of work is meant to be spread over."""
        self._patience_s = planned_s + _HUNG_S
        self._owed_since_s: float | None = None

    def given_work(self, t: float) -> None:
        if self._owed_since_s is None or t < self._owed_since_s:
            self._owed_since_s = t

    def finished(self) -> None:
        self._owed_since_s = None

    def is_alive(self, t: float) -> bool:
        since_s = self._owed_since_s  # Another thread may finish meanwhile.
        return since_s is None or t - since_s < self._patience_s


class NewestOnly(Generic[_Tag, _Result]):
    """One job at a time, and of those that were offered meanwhile, only the last of each source, by turns."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._waiting: dict[int, tuple[_Tag, Callable[[], _Result]]] = {}
        self._running: tuple[_Tag, Job[_Result]] | None = None

    def offer(self, tag: _Tag, work: Callable[[], _Result], source: int = 0) -> None:
        self._waiting[source] = tag, work

    def step(self, now_ns: int) -> tuple[_Tag, _Result] | None:
        finished = None
        if self._running is not None and self._running[1].done(now_ns):
            finished, self._running = (self._running[0], self._running[1].future.result()), None
        if self._running is None and self._waiting:
            tag, work = self._waiting.pop(next(iter(self._waiting)))
            self._running = tag, self._worker.submit(work, now_ns)
        return finished


class ThreadWorker:
    """For work that releases the GIL, such as reading tiles."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(max_workers=1)

    def submit(self, work: Callable[[], _Result], now_ns: int) -> Job[_Result]:
        return Job(self._executor.submit(work))

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)


class ProcessWorker:
    """For work that holds the GIL or may hang. A job that outlasts the deadline is killed with its process.

    Make it before any thread starts. It forks a keeper, which forks each worker, so all share what is loaded by then.
    """

    def __init__(self) -> None:
        self.deadline_s = math.inf
        self._keeper_pipe, theirs = FORK.Pipe()
        self._keeper = FORK.Process(target=_keep, args=[theirs, self._keeper_pipe])
        self._keeper.start()
        theirs.close()
        self._caller = ThreadPoolExecutor(max_workers=1)

    def submit(self, work: Callable[[], _Result], now_ns: int) -> Job[_Result]:
        future: Future[_Result] = Future()
        self._caller.submit(self._call, work, future)
        return Job(future)

    def close(self) -> None:
        self._keeper.kill()
        self._keeper.join()
        self._caller.shutdown()

    def _call(self, work: Callable[[], _Result], future: Future[_Result]) -> None:
        try:
            self._keeper_pipe.send(self.deadline_s)
            self._keeper_pipe.send(work)
            outcome = self._keeper_pipe.recv()
        except (EOFError, OSError):
            outcome = None, JobFailed("The process that does the background work has gone.")
        if outcome is None:
            future.cancel()
        else:
            future.set_exception(outcome[1]) if outcome[1] else future.set_result(outcome[0])


def _keep(host: Connection, hosts_end: Connection) -> None:
    hosts_end.close()
    die_with_parent(signal.SIGKILL)
    for number in (signal.SIGINT, signal.SIGTERM):  # They may reach the whole group; the host ends us.
        signal.signal(number, signal.SIG_IGN)
    while True:
        ours, theirs = FORK.Pipe()
        (worker := FORK.Process(target=_serve, args=[theirs, host])).start()
        theirs.close()
        with suppress(EOFError, OSError):
            while True:
                try:
                    deadline_s, work = host.recv(), host.recv_bytes()
                except EOFError:
                    os._exit(0)
                ours.send_bytes(work)
                if not ours.poll(min(deadline_s, 1e6)):
                    break
                host.send_bytes(ours.recv_bytes())
        worker.kill()
        worker.join()
        host.send(None)


def _serve(keeper: Connection, host: Connection) -> None:
    host.close()
    die_with_parent(signal.SIGKILL)
    os.nice(5)
    while True:
        work = keeper.recv()
        try:
            keeper.send((work(), None))
        except Exception as error:
            keeper.send((None, error))


def die_with_parent(number: int) -> None:
    """Linux sends that signal, however the parent ends."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(number))
    if (parent := multiprocessing.parent_process()) and parent.pid != os.getppid():
        os.kill(os.getpid(), number)


@contextmanager
def process_pool(workers: int | None) -> Iterator[ProcessPoolExecutor]:
    """Its workers end with the block, and with this process however that ends."""
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _end_with_parent)
    try:
        yield pool
    except BaseException as error:
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        if isinstance(error, BrokenExecutor):
            raise JobFailed("A worker was killed, perhaps for lack of memory. Run this again to go on.") from None
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _end_with_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the parent ends us.
    die_with_parent(signal.SIGKILL)

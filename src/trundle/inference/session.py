"""What a back end gives the runner."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median
from time import perf_counter
from typing import Literal, Protocol

import numpy as np

from trundle.arrays import Tensor

Device = Literal["cpu", "gpu", "dla"]


@dataclass(frozen=True)
class KernelTime:
    """One step of a network as the runtime runs it, which may be several layers."""

    operator: str
    description: str
    """Holds the names of the layers or tensors that it was made from, as far as the runtime keeps them."""
    time_ms: float
    input_shape: tuple[int, ...] = ()
    """Of its first input, if the runtime tells."""


class Session(Protocol):
    """A network that is ready on one processor. Its buffers are made once, and one thread uses it at a time."""

    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]

    def run(self) -> None:
        """From `inputs` to `outputs`, transfers included, without the GIL."""

    def close(self) -> None: ...


def run_once(session: Session, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Gives the session's own buffers."""
    for name, buffer in session.inputs.items():
        np.copyto(buffer, inputs[name])
    session.run()
    return session.outputs


def latencies_ms(*sessions: Session, runs: int = 11) -> list[float]:
    """The median of each. They take turns, so that a busy moment counts against all alike."""
    times_ms: list[list[float]] = [[] for _ in sessions]
    for _ in range(runs + 1):
        for session, times in zip(sessions, times_ms, strict=True):
            start_s = perf_counter()
            session.run()
            times.append((perf_counter() - start_s) * 1e3)
    return [median(times[1:]) for times in times_ms]

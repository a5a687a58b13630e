"""Places a network on the processor that runs it soonest."""

import logging
from contextlib import closing
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Literal, get_args

from trundle.errors import NoAccelerator, TrundleError
from trundle.inference.cpu_support import check_cpu_runtime
from trundle.inference.model import Model
from trundle.inference.session import Device, KernelTime, Session, latencies_ms
from trundle.inference.tensor_rt import TensorRtSession

_log = logging.getLogger(__name__)

Choice = Literal["auto", Device]


@dataclass(frozen=True)
class Placement:
    device: Device
    session: Session
    latency_ms: dict[Device, float]
    """Of each processor that was tried, transfers included. Empty if there was no choice to make."""


def open_session(model: Model, device: Device) -> Session:
    """On that processor or not at all."""
    if device == "cpu":
        return _cpu_runtime().CpuSession(model)
    return _accelerated(model, device)


def place(model: Model, choice: Choice) -> Placement:
    if choice != "auto":
        return Placement(choice, open_session(model, choice), {})
    sessions = _candidates(model)
    try:
        times_ms = dict(zip(sessions, latencies_ms(*sessions.values()), strict=True)) if len(sessions) > 1 else {}
        best = min(sessions, key=lambda device: times_ms.get(device, 0.0))
        return Placement(best, sessions.pop(best), times_ms)
    finally:
        for unchosen in sessions.values():
            unchosen.close()


def kernel_times(model: Model, device: Device, runs: int = 15) -> list[KernelTime]:
    if device == "cpu":
        return _cpu_runtime().kernel_times(model, runs)
    with closing(_accelerated(model, device)) as session:
        return session.kernel_times(runs)


def _cpu_runtime() -> ModuleType:
    """Only now, so that the GPU does not depend on it."""
    check_cpu_runtime()
    return import_module("trundle.inference.onnx_runtime")


def _accelerated(model: Model, device: Device) -> TensorRtSession:
    try:
        return TensorRtSession(model, device)
    except NoAccelerator as error:
        raise NoAccelerator(f"{model.name} cannot run on the {device.upper()}: {error}.") from None


def _candidates(model: Model) -> dict[Device, Session]:
    sessions: dict[Device, Session] = {}
    failures: dict[Device, TrundleError] = {}
    for device in get_args(Device):
        if device != "dla" or not isinstance(failures.get("gpu"), NoAccelerator):
            try:
                sessions[device] = open_session(model, device)
            except TrundleError as error:
                failures[device] = error
    if not sessions:
        raise failures["cpu"]
    for device, failure in failures.items():
        # Most GPUs have no DLA beside them, and nothing falls back for that.
        if device != "dla" or not isinstance(failure, NoAccelerator):
            _log.warning(
                "%s. It falls back to the %s.", str(failure).rstrip("."), " or ".join(map(str.upper, sessions))
            )
    return sessions

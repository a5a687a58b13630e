"""Whether ONNX Runtime can be loaded here at all."""

import platform
from importlib.metadata import version
from pathlib import Path

from trundle.errors import JobFailed

_CPUS = Path("/sys/devices/system/cpu")


def check_cpu_runtime() -> None:
    """Before 1.27 it aborts the process on an Arm machine with cores offline, as in a Jetson's lower power modes."""
    if platform.machine() != "aarch64" or not (_CPUS / "online").exists():
        return
    online, present = ((_CPUS / name).read_text(encoding="ascii").strip() for name in ("online", "present"))
    if online != present and [int(part) for part in version("onnxruntime").split(".")[:2]] < [1, 27]:
        raise JobFailed(
            f"ONNX Runtime {version('onnxruntime')} would crash, since only cores {online} of {present} are online. "
            "Networks can still run on the GPU. For the CPU, choose a power mode that has every core."
        )

"""`trundle doctor`."""

import os
import platform
from importlib.metadata import version
from importlib.util import find_spec
from typing import TYPE_CHECKING

from trundle.cli.model_options import say_table
from trundle.errors import JobFailed, NoAccelerator, TrundleError

if TYPE_CHECKING:
    from trundle.inference.session import Device

_PARTS = {
    "ROS 2": ("rclpy", "source ROS's setup.bash to run the nodes"),
    "Simulator": ("embreex", "it exists for x86-64 only"),
    "Training": ("torch", "install the `train` extra"),
}


def doctor() -> None:
    """Say what this machine has and lacks, and test its GPU and DLA against the CPU."""
    rows = [
        ("Machine", f"{platform.machine()}, {len(os.sched_getaffinity(0))} cores, Python {platform.python_version()}"),
        ("Trundle", f"{version('trundle')}, with ONNX Runtime {version('onnxruntime')}"),
        *((part, "yes" if find_spec(module) else f"no: {cure}") for part, (module, cure) in _PARTS.items()),
    ]
    checks = [check for device in ("gpu", "dla") for check in _check_accelerator(device)]
    say_table(rows + [(name, finding) for name, finding, _ in checks])
    if failed := [name for name, _, passed in checks if not passed]:
        raise JobFailed(f"These tests failed: {'; '.join(failed)}. Set camera.device to a processor that passed.")


def _check_accelerator(device: "Device") -> list[tuple[str, str, bool]]:
    from trundle.inference.model import load_model, shipped_models
    from trundle.models.self_test import compare_with_cpu

    checks = []
    for name in shipped_models():
        try:
            found = compare_with_cpu(load_model(name), device)
        except NoAccelerator as error:
            return [(device.upper(), f"no: {str(error).partition(': ')[2].rstrip('.')}", True)]
        except TrundleError as error:
            checks.append((f"{device.upper()}, {name}", str(error), False))
        else:
            times = f"{found.latency_ms:.1f} ms against {found.cpu_latency_ms:.1f}"
            checks.append(
                (f"{device.upper()}, {name}", f"{found.agreement:.1%} as on the CPU, in {times}", found.passed)
            )
    return checks

"""A Jetson's power draw, from the INA3221 monitors on its module."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean
from time import perf_counter, sleep

MONITORS = Path("/sys/bus/i2c/drivers/ina3221")
_WHOLE_MODULE = ("VDD_IN", "VIN")
_PARTS = ("VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0", "VDD_GPU", "VDD_CPU_SOC_MSS")
"""AGX modules have no rail for the whole. Their other rails are parts of these, and would count twice."""


def power_w(monitors: Path = MONITORS) -> float | None:
    rails = {}
    for label in monitors.glob("*/hwmon/hwmon*/in[123]_label"):
        try:
            millivolts, milliamps = (
                int(label.with_name(f"{kind}{label.name[2]}_input").read_text()) for kind in ("in", "curr")
            )
            rails[label.read_text().strip()] = millivolts * milliamps / 1e6
        except (OSError, ValueError):  # A channel that is switched off gives an error.
            continue
    counted = [rails[name] for name in _WHOLE_MODULE if name in rails][:1] or [
        rails[name] for name in _PARTS if name in rails
    ]
    return sum(counted) if counted else None


def energy_per_run_mj(run: Callable[[], None], duration_s: float = 2.0, monitors: Path = MONITORS) -> float | None:
    """Above the idle draw. None where nothing reports power."""
    if power_w(monitors) is None:
        return None
    idle_w, runs = _mean_power_w(monitors, duration_s / 2), 0
    with ThreadPoolExecutor(1) as sampler:
        start_s, busy_w = perf_counter(), sampler.submit(_mean_power_w, monitors, duration_s)
        while not busy_w.done():
            run()
            runs += 1
        return (busy_w.result() - idle_w) * (perf_counter() - start_s) / max(runs, 1) * 1e3


def _mean_power_w(monitors: Path, duration_s: float) -> float:
    samples = []
    for _ in range(20):
        sleep(duration_s / 20)
        samples.append(power_w(monitors) or 0.0)
    return mean(samples)

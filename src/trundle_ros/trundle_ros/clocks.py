"""Notices that the sensors and the node do not keep the same time."""

_APART_S = 2.0  # More than any driver's latency; `trundle doctor` finds smaller offsets.
_IN_A_ROW = 20  # A node that was frozen has a queue of old messages, and /clock may come a moment late.


class Clocks:
    def __init__(self, use_sim_time: bool) -> None:
        self._use_sim_time, self._apart = use_sim_time, dict[str, tuple[int, int, int]]()

    def compare(self, topic: str, stamp_ns: int, now_ns: int) -> None:
        count = self._apart.pop(topic, (0, 0, 0))[0]
        if abs(stamp_ns - now_ns) > _APART_S * 1e9:
            self._apart[topic] = count + 1, stamp_ns, now_ns

    @property
    def fault(self) -> str:
        for topic, (count, stamp_ns, now_ns) in self._apart.items():
            if count < _IN_A_ROW:
                continue
            if self._use_sim_time and not now_ns:
                return "use_sim_time is true, but nothing sends /clock. Play the bag with --clock, or set it to false."
            clock, cure = ("/clock", "false") if self._use_sim_time else ("the computer's clock", "true")
            return (
                f"The stamps on {topic} are {(stamp_ns - now_ns) * 1e-9:+.0f} s off {clock}. "
                f"Launch with use_sim_time:={cure}, or synchronize the sensor's clock."
            )
        return ""

"""Whether the charge will do."""

import math

from trundle.settings import BatterySettings


class Battery:
    def __init__(self, settings: BatterySettings) -> None:
        self._settings = settings
        self.charge = math.nan
        """The share that is left. Until it is known, nothing is refused."""

    @property
    def range_m(self) -> float:
        return self.charge * self._settings.range_km * 1e3

    def refusal(self, needed_m: float, is_homeward: bool) -> str:
        """The reserve is for getting home."""
        spare_m = self.range_m - self._settings.reserve * self._settings.range_km * 1e3 * (not is_homeward)
        if not needed_m > spare_m:
            return ""
        return (
            f"It takes {needed_m:.0f} m, and a charge of {self.charge:.0%} gives {max(spare_m, 0.0):.0f} m"
            f"{'' if is_homeward else ' above the reserve'}. Charge the robot, or mend battery.range_km."
        )

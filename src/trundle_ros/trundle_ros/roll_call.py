"""Which sensors have gone quiet."""


class RollCall:
    def __init__(self) -> None:
        self._heard: dict[str, bool] = {}
        self.silent: list[str] = []
        """As of the last call."""

    def expect(self, name: str) -> None:
        self._heard.setdefault(name, False)

    def hear(self, name: str, from_now_on: bool = False) -> None:
        """`from_now_on` is for a sensor that nobody named, but that should not stop once it has begun."""
        if from_now_on or name in self._heard:
            self._heard[name] = True

    def call(self) -> list[str]:
        """Those that have not been heard since the call before."""
        self.silent = [name for name, heard in self._heard.items() if not heard]
        self._heard = dict.fromkeys(self._heard, False)
        return self.silent

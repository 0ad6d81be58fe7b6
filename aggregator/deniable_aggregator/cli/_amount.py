"""Numbers on the command line, as people write them."""

import math
import re
from typing import Any

import click

from deniable_shared.text import quote


class Amount(click.ParamType):  # type: ignore[type-arg]
    """A number in a range, which may be written 1e6, 1,000,000, 250k, 2M or 0.5%."""

    name = "number"

    def __init__(self, low: float, high: float, *, whole: bool = False) -> None:
        self._low, self._high, self._whole = low, high, whole

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        text = str(value).strip()
        units = {"k": 1e3, "m": 1e6} if self._whole else {"%": 0.01}
        scale = units.get(text[-1:].lower())
        if self._whole and re.fullmatch(r"\d{1,3}(,\d{3})+", text):
            text = text.replace(",", "")
        try:  # 15 digits make 95% exactly 0.95
            number = float(f"{float(text[:-1]) * scale:.15g}") if scale else float(text)
        except ValueError:
            number = math.nan
        if not self._low <= number <= self._high or (self._whole and round(number, 3) % 1):
            kind = "a whole number" if self._whole else "a number"
            self.fail(f"{quote(value)} is not {kind} from {self._low:g} to {self._high:g}")
        return round(number) if self._whole else number

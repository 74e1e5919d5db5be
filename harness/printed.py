"""Numbers as a paper prints them: "−0.447", "+1.516", "24,576", "79.2%"."""

import re
from dataclasses import dataclass
from decimal import Decimal

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_DASHES = str.maketrans("−–", "--")


@dataclass(frozen=True)
class Printed:
    value: Decimal
    percent: bool = False

    @property
    def rounding(self) -> Decimal:
        """Half of the last printed digit. A bare "0" means exactly zero."""
        exponent = int(self.value.as_tuple().exponent)
        if self.value == 0 and exponent == 0 and not self.percent:
            return Decimal(0)
        return Decimal(5).scaleb(exponent - 1)


def parse(number: object, *, whole: bool = False) -> Printed:
    """Read a TOML number or a printed one.

    "1,516" is 1516 where a `whole` number is expected, and is refused anywhere else.
    """
    if isinstance(number, bool) or not isinstance(number, str | int | float):
        raise ValueError(f"should be a number, not {number!r}")
    text = str(number).strip().translate(_DASHES)
    percent = text.endswith("%")
    text = text.removesuffix("%").rstrip()
    if _THOUSANDS.fullmatch(text) and (whole or "." in text or text.count(",") > 1):
        text = text.replace(",", "")
    elif "," in text:
        raise ValueError(
            f'the comma in "{number}" could be a decimal comma: write decimals with a point, '
            "and thousands without a comma unless the figure is a count or a rank"
        )
    if not _NUMBER.fullmatch(text):
        raise ValueError(f'"{number}" is not a number')
    if whole and (percent or not text.lstrip("+-").isdigit()):  # 30.000 may mean thirty thousand
        raise ValueError(f'"{number}" should be a whole number, with no decimal point')
    return Printed(Decimal(text), percent)

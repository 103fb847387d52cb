"""A share as a percentage, for messages and reports."""


def percent(share: float, decimals: int = 1) -> str:
    """Never rounded to all or to none."""
    least = 1 / 10 ** (decimals + 2)
    if 1 - least < share < 1:
        return f">{1 - least:.{decimals}%}"
    return f"<{least:.{decimals}%}" if 0 < share < least else f"{share:.{decimals}%}"

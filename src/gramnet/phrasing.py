"""Numbers and lists as messages and reports write them."""

from collections.abc import Sequence


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """As in "1 tree" and "1,200 trees". Give the `plural` where it is not the noun and an s.

    The library for this, inflect, takes 1.6 s to import, which every command would pay.
    """
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def percent(share: float, decimals: int = 1) -> str:
    """Never rounded to all or to none."""
    least = 1 / 10 ** (decimals + 2)
    if 1 - least < share < 1:
        return f">{1 - least:.{decimals}%}"
    return f"<{least:.{decimals}%}" if 0 < share < least else f"{share:.{decimals}%}"


def some_of(names: Sequence[str], most: int) -> str:
    """As in "a, b and 3 more"."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest

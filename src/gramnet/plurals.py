"""A number with its noun, for messages and reports.

The library for this, inflect, takes 1.6 s to import, which every command would pay.
"""


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """As in "1 tree" and "1,200 trees". Give the `plural` where it is not the noun and an s."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"

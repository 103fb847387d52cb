"""A chart's cells, filed so that all the splits of a width are two aligned views.

Left children are filed by width and start, and right children by falling width and end.
"""

from torch import Tensor


class Splits:
    """For every span, `lefts` numbers as a left child and `rights` as a right child."""

    def __init__(self, like: Tensor, length: int, lefts: int, rights: int) -> None:
        self._length = length
        self._left = like.new_empty(length, length, len(like), lefts)
        self._right = like.new_empty(length, length, len(like), rights)

    def of_width(self, width: int) -> tuple[Tensor, Tensor]:
        """[starts, batch, ...]: the spans of that width, as left and as right children."""
        rest = self._length - width
        return self._left[width - 1, : rest + 1], self._right[rest, width - 1 :]

    def below(self, width: int) -> tuple[Tensor, Tensor]:
        """[splits, starts, batch, ...]: the children of the spans of that width."""
        starts = self._length - width + 1
        return self._left[: width - 1, :starts], self._right[starts:, width - 1 :]

    def keep(self, width: int, left: Tensor, right: Tensor) -> None:
        for kept, values in zip(self.of_width(width), (left, right), strict=True):
            kept.copy_(values)

    def zeros(self) -> "Splits":
        zeros = Splits(self._left[0, 0], self._length, self._left.shape[3], self._right.shape[3])
        for width in range(1, self._length + 1):  # The unused half takes no memory until written.
            for values in zeros.of_width(width):
                values.zero_()
        return zeros

"""A sentence's surprisals, which draw themselves."""

import math

from gramnet.viz.pictures import LETTER_WIDTH, letters, printable, templates

_FONT_SIZE, _TALLEST, _TOP = 10, 110, 28  # points


class Surprisals(list[tuple[str | None, float]]):
    """A list of (word, nats), in which None is the end. In Jupyter it draws itself."""

    def svg(self) -> str:
        """A bar over each word. An infinite surprisal has an open bar of full height."""
        most = max((nats for _, nats in self if nats < math.inf), default=0) or 1
        bars, width = [], 4.0
        for word, nats in self:
            text = "(end)" if word is None else word
            room = (max(letters(text), 5) + 1) * LETTER_WIDTH * _FONT_SIZE
            height = round(_TALLEST * min(nats / most, 1), 1)
            figure = f"{nats:.2f}" if nats < math.inf else "∞"
            bars.append((round(width + room / 2), height, text, figure))
            width += room
        template = templates("gramnet.viz").get_template("surprisals.svg")
        size = {"width": round(max(width + 4, 120)), "base": _TOP + _TALLEST}
        return printable(template.render(size, bars=bars, font_size=_FONT_SIZE))

    def _repr_svg_(self) -> str:
        return self.svg()

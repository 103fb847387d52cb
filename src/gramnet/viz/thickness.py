"""How thick a transition is drawn, in our own pictures and in DOT."""


def thickness(probability: float) -> float:
    """In points. The least keeps an unlikely edge in sight."""
    return 0.4 + 5 * probability

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gramnet.sequences import Sequences

string = st.lists(st.integers(0, 3), max_size=5).map(tuple)


@given(st.lists(st.tuples(string, string, st.integers(0, 5)), max_size=6))
def test_every_operation_does_what_it_does_to_tuples(rows):
    firsts, seconds = [row[0] for row in rows], [row[1] for row in rows]
    cuts = np.array([min(cut, len(first)) for first, _, cut in rows], int)
    one, other = Sequences.of(firsts), Sequences.of(seconds)
    assert (one + other).tuples() == firsts + seconds
    assert one[::-1].tuples() == firsts[::-1]
    assert one[cuts > 1].tuples() == [s for s, cut in zip(firsts, cuts, strict=True) if cut > 1]
    assert one.followed_by(other).tuples() == [a + b for a, b, _ in rows]
    assert one.prefixes(cuts).tuples() == [s[:cut] for s, cut in zip(firsts, cuts, strict=True)]
    assert one.suffixes(cuts).tuples() == [s[cut:] for s, cut in zip(firsts, cuts, strict=True)]
    assert len(set((one + other).as_bytes(4))) == len({*firsts, *seconds})
    assert [*zip(*one.places(), strict=True)] == [
        (row, place) for row, first in enumerate(firsts) for place in range(len(first))
    ]

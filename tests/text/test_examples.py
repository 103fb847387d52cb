from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from gramnet.text.examples import Example, split

small_data = st.lists(
    st.builds(
        Example, st.sampled_from("abcdefgh"), st.booleans(), st.sampled_from([None, None, "g", "h"])
    ),
    max_size=8,
)


def straddles(kept, held):
    return any(
        one.text == other.text or (one.item is not None and one.item == other.item)
        for one, other in product(kept, held)
    )


def has_both_labels(*sides):
    return all({example.label for example in side} == {True, False} for side in sides)


@given(small_data, st.floats(0.01, 0.99), st.integers(0, 9))
def test_both_sides_get_both_labels_whenever_some_split_does(examples, share, seed):
    kept, held = split(examples, share, seed)
    assert sorted(kept + held, key=repr) == sorted(examples, key=repr)
    assert not straddles(kept, held)
    every_split = (
        [[e for e, s in zip(examples, sides, strict=True) if s == side] for side in (0, 1)]
        for sides in product((0, 1), repeat=len(examples))
    )
    possible = any(has_both_labels(*sides) and not straddles(*sides) for sides in every_split)
    assert has_both_labels(kept, held) == possible


def test_each_label_is_held_out_in_the_given_share():
    examples = [Example(str(number), number < 900) for number in range(1000)]
    _, held = split(examples, 0.2, seed=0)
    assert [sum(e.label == label for e in held) for label in (True, False)] == [180, 20]


def test_the_seed_alone_decides_which_pairs_are_held_out():
    pairs = [Example(f"{n} {good}", good, str(n)) for n in range(100) for good in (True, False)]
    kept, held = split(pairs, 0.2, seed=0)
    assert len(held) == 40
    assert not straddles(kept, held)
    assert split(pairs, 0.2, seed=0) == (kept, held)
    assert split(pairs, 0.2, seed=1) != (kept, held)


def test_a_share_of_zero_keeps_all():
    examples = [Example(str(number), number % 2 == 0) for number in range(10)]
    assert split(examples, 0, seed=0) == (examples, [])


@given(
    st.lists(st.tuples(st.integers(0, 4), st.sampled_from([None, *"gh"]))), st.floats(0.01, 0.99)
)
def test_every_label_is_kept_for_training(rows, share):
    examples = [Example(str(number), *row) for number, row in enumerate(rows)]
    kept, held = split(examples, share, seed=0)
    assert {e.label for e in kept} == {e.label for e in examples} and not straddles(kept, held)

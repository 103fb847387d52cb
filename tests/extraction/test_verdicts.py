"""`fidelity` and `looks_regular` say no more than is true of fresh strings."""

import math
import random
import re
from dataclasses import replace
from hashlib import sha256

import numpy as np
import pytest

from gramnet import InputError, extract
from gramnet.extraction.budget import Budget
from gramnet.extraction.evidence import Evidence, numbered_machine
from gramnet.extraction.oracle import Labels, oracle_for
from gramnet.extraction.regularity import regularity
from gramnet.extraction.strings import encoded


def each(label_of):
    return lambda strings: [label_of("".join(string)) for string in strings]


def drawn(count, lengths, alphabet="ab", seed=0):
    rng = random.Random(seed)
    return ["".join(rng.choices(alphabet, k=rng.randint(*lengths))) for _ in range(count)]


def is_balanced(string):
    stack = []
    for symbol in string:
        if symbol in "([":
            stack.append(symbol)
        elif not stack or stack.pop() + symbol not in ("()", "[]"):
            return False
    return not stack


def brackets(count, seed):
    """Balanced strings of up to 16 symbols, every other one with a symbol replaced."""
    rng, strings = random.Random(seed), []
    for number in range(count):
        string = ""
        for _ in range(rng.randint(4, 8)):
            cut = rng.randint(0, len(string))
            string = string[:cut] + rng.choice(["()", "[]"]) + string[cut:]
        cut = rng.randrange(len(string))
        strings.append(
            string[:cut] + rng.choice("()[]") + string[cut + 1 :] if number % 2 else string
        )
    return strings


HASH = each(lambda s: sha256(s.encode()).digest()[0] < 128)
ANBN = each(lambda s: s == "a" * (len(s) // 2) + "b" * (len(s) // 2))
ANBN_STRINGS = ["a" * n + "b" * n for n in range(1, 9)] * 20 + drawn(160, (1, 16))


def test_on_two_kinds_of_brackets_the_fidelity_is_that_on_fresh_strings():
    found = extract(each(is_balanced), "()[]", brackets(1000, seed=0), rounds=0)
    fresh = brackets(4000, seed=1)
    truth = np.mean([found.automaton.accepts(s) == is_balanced(s) for s in fresh])
    assert truth < 0.999 and abs(found.fidelity - truth) < 2.5 * math.sqrt(
        truth * (1 - truth) / 140
    )
    assert not found.looks_regular


def test_counting_does_not_look_regular_though_every_short_string_is_right():
    found = extract(ANBN, "ab", ANBN_STRINGS, max_length=40, rounds=1)
    assert not found.looks_regular and "grow with the length" in str(found)
    assert found.fidelity is None  # Eight accepted strings are too few to hold any out.
    assert [*map(found.automaton.accepts, ANBN_STRINGS)] == ANBN(ANBN_STRINGS)


def test_matched_counts_are_found_where_few_strings_have_them():
    model = each(lambda s: bool(re.fullmatch(r"(x;)*", s)) or is_nested(s))

    def is_nested(string):
        parts = [re.fullmatch(r"(\(*)x(\)*)", part) for part in string.split(";")]
        return all(part and len(part[1]) == len(part[2]) for part in parts)

    strings = ["x;" * n for n in range(9)] + drawn(200, (1, 16), "x;") + ["x;(x);x"]
    assert not extract(model, "x;()", strings, rounds=1).looks_regular


def test_copies_of_a_string_are_held_out_together():
    found = extract(HASH, "ab", drawn(400, (14, 20)) * 5, rounds=0)
    assert found.fidelity < 0.7 and not found.looks_regular and "near misses" in found.regularity


def test_a_validation_string_that_is_also_given_measures_nothing():
    strings = drawn(60, (14, 20))
    assert extract(HASH, "ab", strings, validation=strings, rounds=0).fidelity is None


def test_noise_that_was_learned_by_heart_gets_no_figure():
    found = extract(HASH, "ab", drawn(1500, (1, 7)), max_length=9, rounds=1)
    assert found.fidelity is None and found.label_fidelity == {}
    assert "no figure for its fidelity" in str(found) and "fidelity" not in repr(found.describe())
    assert "agreement" not in str(found) and "Size against" not in found._repr_html_()


def test_a_model_that_turns_to_noise_on_longer_strings_does_not_look_regular():
    model = each(lambda s: s.endswith("a") if len(s) <= 26 else HASH([s])[0])
    found = extract(model, "ab", drawn(200, (1, 12)), max_length=40)
    assert len(found.automaton) == 2 and found.fidelity == 1 and not found.looks_regular
    assert found.disagreements and found.stop_reason != "no disagreement was found"


@pytest.mark.parametrize("pattern", ["(ab)*", "a*b*a*b*"])
def test_a_regular_language_looks_regular(pattern):
    model = each(lambda s: bool(re.fullmatch(pattern, s)))
    assert extract(model, "ab", [*drawn(300, (0, 14)), "abab"]).looks_regular


@pytest.mark.parametrize(("limit", "looks_regular"), [(20, True), (13, False)])
def test_no_query_is_longer_than_max_length(limit, looks_regular):
    def model(strings):
        assert max(map(len, strings)) <= limit
        return [string.count("a") % 7 == 0 for string in strings]

    found = extract(model, "ab", [*drawn(300, (1, 12)), "a" * 21], max_length=limit)
    assert len(found.automaton) == 7 and found.looks_regular == looks_regular
    assert looks_regular or "too little room" in found.regularity
    assert "1 of the strings was left out" in str(found)


def test_strings_that_are_all_past_max_length_are_refused():
    with pytest.raises(InputError, match="at most 2 symbols"):
        extract(HASH, "ab", ["aaa"], max_length=2)


def parity(string):
    return string.count("a") % 2 == 0


def noise(string, labels=2):
    return sha256(string.encode()).digest()[0] % labels


def mixed(short, long, share):
    """A source of strings of two ranges of lengths, with this share of the second."""

    def source(count, seed):
        longer = round(share * count)
        return drawn(count - longer, short, seed=seed) + drawn(longer, long, seed=seed + 10)

    return source


@pytest.mark.parametrize(
    ("label_of", "source", "count", "width"),
    [
        (lambda s: s[:1] == "a" and 2 + noise(s, 250), mixed((16, 16), (16, 16), 0), 600, 0.3),
        (lambda s: parity(s) != (len(s) > 150), mixed((10, 10), (200, 200), 0.1), 1000, 0.15),
        (lambda s: noise(s) if s[3:] else parity(s), mixed((1, 3), (20, 22), 0.1), 3000, 0.06),
    ],
    ids=["many rare labels", "a few long strings", "many copies"],
)
def test_the_interval_holds_the_agreement_on_fresh_strings(label_of, source, count, width):
    found = extract(each(label_of), "ab", source(count, 0), rounds=0)
    truth = np.mean([found.automaton.output(s) == label_of(s) for s in source(2000, 1)])
    assert abs(found.fidelity - truth) < width / 2 and not found.looks_regular
    low, high = found.fidelity_interval
    assert low < truth < high < low + width


def test_the_interval_of_a_perfect_score_is_clopper_and_pearsons():
    found = extract(each(parity), "ab", sorted({*drawn(200, (20, 25))}))
    held = int(found.measured_on.split()[0])
    assert found.fidelity_interval == pytest.approx((0.025 ** (1 / held), 1), abs=0.002)
    assert "95% interval" in str(found)


def three_counts(string):
    return string == "".join(symbol * (len(string) // 3) for symbol in "abc")


NEAR_THREE_COUNTS = [
    "a" * (n + i) + "b" * (n + j) + "c" * (n + k)
    for n in range(1, 9)
    for i, j, k in [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)]
]


def right_up_to(length, label_of, alphabet, key):
    """A machine that rejects all longer strings. Strings with one `key` go on alike."""
    reached, states, table = [""], {key(""): 0}, []
    for string in reached:
        for longer in (string + symbol for symbol in alphabet):
            own = key(longer) if len(longer) <= length else None
            if states.setdefault(own, len(reached)) == len(reached):
                reached.append(longer)
            table.append(states[own])
    outputs = [len(string) <= length and label_of(string) for string in reached]
    return numbered_machine(
        alphabet, np.reshape(table, (-1, len(alphabet))), np.array(outputs, int)
    )


def counts_in_order(string):
    return tuple(map(string.count, "abc")) if list(string) == sorted(string) else None


@pytest.mark.parametrize(
    ("label_of", "key", "strings"),
    [
        (three_counts, counts_in_order, NEAR_THREE_COUNTS),
        (lambda s: math.isqrt(len(s)) ** 2 == len(s), len, drawn(50, (1, 12))),
        (lambda s: len(s).bit_count() == 1, len, drawn(50, (1, 12))),
    ],
    ids=["three counts", "squares", "powers of two"],
)
def test_a_label_that_is_rare_among_long_strings_is_still_tested(label_of, key, strings):
    alphabet = tuple(sorted(set("".join(strings))))
    machine, given = right_up_to(27, label_of, alphabet, key), encoded(strings, alphabet)
    oracle = oracle_for(each(label_of), Labels({False: 0, True: 1}), alphabet, given, Budget())
    data, rng = Evidence.asked(oracle, given), np.random.default_rng(0)
    verdict = regularity(machine, oracle, data, Evidence.none(), 27, rng)
    assert not verdict.holds and "near misses" not in verdict.seen


def test_equal_counts_do_not_look_regular():
    model = each(lambda s: s.count("a") == s.count("b"))
    found = extract(model, "ab", drawn(300, (1, 12), seed=1), max_length=60, rounds=1)
    assert not found.looks_regular and "near misses" not in found.regularity


def test_a_finite_language_looks_regular():
    words = ["abc", "aabbcc", "cab", "bb"]
    assert extract(each(words.__contains__), "abc", words + drawn(30, (1, 8), "abc")).looks_regular


def test_the_verdict_says_which_automaton_held():
    found = extract(each(parity), "ab", drawn(50, (1, 12)), max_states=1)
    assert found.looks_regular and "another automaton, of 2 states, also holds" in found.regularity


def test_a_smaller_automaton_is_not_picked_by_the_held_out_strings():
    found = extract(each(lambda s: s.count("a") % 9 < 5), "ab", drawn(200, (9, 20)))
    reversed_figures = [(states, 1 / states) for states, _ in found.tradeoff]
    picked = found.describe(max_states=8).automaton
    assert replace(found, tradeoff=reversed_figures).describe(8).automaton == picked


def test_a_slow_model_is_tested_as_far_as_its_time_allows(clock):
    def slow(strings):
        clock.now += 0.002 * len(strings)
        return [string.count("a") % 3 == 0 for string in strings]

    assert extract(slow, "ab", drawn(600, (1, 16)), seconds=5).looks_regular and clock.now < 5.2
    hurried = str(extract(slow, "ab", drawn(600, (1, 16)), seconds=0.1))
    assert "too few of the strings in time" in hurried and "Give more" not in hurried


def test_too_few_validation_strings_are_reported_and_their_lengths_count():
    found = extract(each(parity), "ab", drawn(300, (1, 12)), validation=drawn(9, (200, 200)))
    assert "right on 9 of the 9 different validation strings" in str(found)
    assert "up to 400 symbols" in found.regularity


def test_a_failure_on_the_overlong_strings_counts_as_evidence_against_the_machine():
    short, long = encoded(["a", "aa"], "a"), encoded(["a" * n for n in (90, 91, 92)], "a")
    oracle = oracle_for(each(lambda s: len(s) > 50), Labels(), ("a",), short, Budget(None, None))
    data, outliers = (Evidence.asked(oracle, strings) for strings in (short, long))
    machine = numbered_machine(("a",), np.zeros((1, 1), int), data.labels[:1])
    verdict = regularity(machine, oracle, data, outliers, 2, np.random.default_rng(0))
    assert "too long" in verdict.seen and verdict.evidence.loss(machine) == 3

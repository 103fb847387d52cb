import json
import tomllib
from collections import Counter
from importlib.resources import files

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gramnet.text.english import lexicon, tagging
from gramnet.text.english.fine_tags import fine_tags


@pytest.mark.parametrize(
    ("text", "symbols"),
    [
        ("The dogs don't sleep.", "the N.pl do n't V.intr.base"),
        ("Mary's brother can’t blame himself!", "NAME.f 's N.m.sg can n't V.tr.base himself"),
        ("Who cannot see 3 geese, then?", "who can not V.clause.base NUM N.pl , then"),
        ("THEY'RE LIKELY TO WIN", "they are ADJ.raise to V.base"),
        ("john admires mary", "NAME.m V.tr.s NAME.f"),
        ("She zorbled the wugs", "she V.ed the N.pl"),
        ("", ""),
        # The inflection is the word's own, right or wrong.
        ("The dog barks.", "the N.sg V.s"),
        ("The dogs barks.", "the N.pl V.s"),
        ("The dog bark.", "the N.sg V.base"),
        ("He has worn it.", "he has V.tr.en it"),
        ("He has wore it.", "he has V.tr.past it"),
        ("He will sleeps.", "he will V.intr.s"),
        ("I bought this old books.", "i V.ditr.ed this ADJ N.pl"),
        ("The broke cup fell.", "the ADJ.past N.sg V.intr.past"),
        # What surrounds a word settles its part of speech.
        ("She found that toy store.", "she V.tr.ed that N.sg N.sg"),
        ("She complained that the dog barks.", "she V.intr.ed that the N.sg V.s"),
        ("There is bound to be a happy cat.", "there is ADJ.raise to be a ADJ N.sg"),
    ],
)
def test_symbols(text, symbols):
    assert fine_tags(text) == tuple(symbols.split())


@pytest.mark.parametrize(
    ("frame", "good", "bad"),
    [
        ("The {} cleans the park.", "woman", "women"),
        ("The pictures of that truck {} Alan.", "hurt", "hurts"),
        ("She sees this {}.", "nebula", "nebulae"),
        ("{} hurt himself.", "Winston", "Rosa"),
        ("Lisa was kissed by the {}.", "boys", "blouses"),
        ("{} Bill would ever complain.", "Only", "Even"),
        ("Edward {} the work.", "undertook", "undertaken"),
        ("The {} article was bad.", "forgotten", "forgot"),
        ("Most cashiers are {}.", "disliked", "flirted"),
        ("Some ice {}.", "melts", "drinks"),
        ("He {} her the book.", "handed", "admired"),
        ("There {} to be a cat.", "continues", "hopes"),
        ("He {} there to be a cat.", "declared", "obliged"),
        ("Rachel was {} to talk to Alicia.", "sure", "annoying"),
        ("She remembered {} the actors conceal.", "who", "that"),
        ("He {} who left.", "wonders", "thinks"),
        ("He has much {}.", "furniture", "chair"),
    ],
)
def test_a_contrast_shows_in_its_own_word_and_no_other(frame, good, bad):
    pairs = zip(fine_tags(frame.format(good)), fine_tags(frame.format(bad)), strict=True)
    differing = [index for index, (one, other) in enumerate(pairs) if one != other]
    assert differing == [len(frame.partition("{}")[0].split())]


@given(st.text() | st.text("asn't,-. I", max_size=60))
def test_any_text_gives_symbols_without_spaces(text):
    assert all(symbol.split() == [symbol] for symbol in fine_tags(text))


def test_a_huge_word_is_one_symbol():
    assert len(fine_tags("ab" * 20_000)) == 1


@pytest.mark.parametrize(
    ("word", "form"),
    {"stopped": "ed", "tries": "s", "dying": "ing", "agreeing": "ing", "goes": "s"}.items(),
)
def test_regular_spelling(word, form):
    assert lexicon.VERB_FRAME_AND_FORM[word][1] == form


def test_no_word_is_listed_twice_in_a_table():
    source = tomllib.loads(
        files("gramnet.text.english").joinpath("lexicon.toml").read_text("utf-8")
    )
    for name in ("closed", "verbs", "adjectives", "nouns", "names"):
        counts = Counter(" ".join(source[name].values()).split())
        assert [word for word, count in counts.items() if count > 1] == []
    irregular = source["irregular"]["verbs"].replace(",", " ").replace("/", " ").split()
    assert [word for word in irregular if word not in lexicon.VERB_FRAME_AND_FORM] == []


def test_minimal_pairs_stay_apart(public_data):
    for path in sorted((public_data / "blimp").glob("*.jsonl")):
        pairs = [json.loads(line) for line in path.read_text("utf-8").splitlines()[::10]]
        apart = sum(fine_tags(x["sentence_good"]) != fine_tags(x["sentence_bad"]) for x in pairs)
        assert apart >= 0.93 * len(pairs) > 0, path.name


def test_each_of_hantas_tags_has_a_part_or_is_known_to_have_none():
    tagger = tagging._tagger()
    every = {tagger.int2tag[number] for number in tagger.LP_wtag}
    no_part = every - tagging._PARTS.keys() - tagging._KNOWN_WORDS_PARTS.keys()
    assert no_part == {"!!!", "PUL", "PUN", "PUQ", "PUR", "UNC", "ZZ0"}


def test_version_2_knows_done_and_whilst_and_version_1_stays_as_it_was():
    text = "She has done it whenever he was doing so whilst we slept like you"
    new, old = ([word.part for word in tagging.tagged_words(text, v)] for v in (2, 1))
    assert [new[at] for at in (2, 4, 7, 9)] == ["verb", "adverb", "verb", "conjunction"]
    assert [old[at] for at in (2, 4, 7, 9)] == ["noun"] * 4 and new[-2:] == old[-2:]


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("Who do you think left?", "V.ed"),
        ("Who will John believe sleeps?", "V.intr.s"),
        ("Who will John believe that sleeps?", "V.intr.s"),
        ("Who will believe stories?", "N.pl"),
        ("What had Roger climbed while noticing steps?", "N.pl"),
    ],
)
def test_a_verb_follows_the_gap_of_a_questioned_subject(text, last):
    assert fine_tags(text)[-1] == last


def test_a_model_file_in_the_working_folder_is_not_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "morphmodel_en.pgz").write_text("not HanTa's")
    assert tagging._tagger.__wrapped__().tag_word("dogs")[0][0] == "NN2"

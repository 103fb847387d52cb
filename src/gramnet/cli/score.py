"""`gramnet score`: how likely a language model or a grammar finds sentences."""

import argparse
import json
import math
import os

from gramnet.cli.arguments import (
    add_sentence_arguments,
    add_trust_argument,
    given_sentences,
    printing_caveat,
)
from gramnet.errors import InputError
from gramnet.files import naming

# A sentence's text, its (word, nats) pairs, the symbol that is read for each word,
# and a remark on the words that a grammar lacks.
Scored = tuple[str, list[tuple[str | None, float]], list[str], str | None]


def run(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(
        "gramnet score",
        description="Give each sentence's natural log probability, and each word's surprisal: "
        "minus its natural log probability.",
    )
    parser.add_argument(
        "model",
        metavar="RUN|GRAMMAR",
        help="the folder of a finished language_model run, or a file in NLTK's CFG or PCFG format",
    )
    add_sentence_arguments(parser)
    parser.add_argument(
        "--with", dest="using", choices=["network", "automaton"], help="for a run; network if unset"
    )
    add_trust_argument(parser)
    arguments = parser.parse_intermixed_args(argv)
    sentences = given_sentences(arguments)
    is_run = os.path.isdir(arguments.model)  # noqa: PTH112 (Path("") is a folder)
    scored = (_by_run if is_run else _by_grammar)(arguments, sentences)
    for (_, sentence), (text, steps, symbols, reason) in zip(sentences, scored, strict=True):
        words, surprisals = [word for word, _ in steps[:-1]], [value for _, value in steps]
        total = 0.0 - sum(surprisals)
        if arguments.json:
            # JSON has no infinity.
            log, *nats = (x if math.isfinite(x) else None for x in (total, *surprisals))
            fields = {"sentence": sentence, "log_probability": log}
            fields |= {"reason": reason} if reason else {}
            print(json.dumps(fields | {"words": words, "symbols": symbols, "surprisals": nats}))
            continue
        print(f"{total:.2f}  {text or '(the empty string)'}" + (f"  ({reason})" if reason else ""))
        names = [w if w == s else f"{w} (as {s})" for w, s in zip(words, symbols, strict=True)]
        for name, value in zip([*names, "(the end)"], surprisals, strict=True):
            print(f"  {value:6.2f}  {name}")


def _by_run(arguments: argparse.Namespace, sentences: list[tuple[str, str]]) -> list[Scored]:
    from gramnet.tasks.language_model.estimator import LanguageModel  # Slow: it brings torch.
    from gramnet.text.examples import given_text

    texts = [given_text(text, place) for place, text in sentences]
    model = LanguageModel.load(arguments.model, trust=arguments.trust)
    with printing_caveat(model.caveat, arguments.json):
        scored = model.surprisals(texts, arguments.using or "network")
    return [(*row, None) for row in zip(texts, scored, model._symbols(texts), strict=True)]


def _by_grammar(arguments: argparse.Namespace, sentences: list[tuple[str, str]]) -> list[Scored]:
    from gramnet.grammar.reading import read_grammar
    from gramnet.parser.chains import Sampling
    from gramnet.parser.failures import unknown_words
    from gramnet.parser.parser import Parser
    from gramnet.parser.request import MAX_SCORED_WORDS, sentence_words

    grammar, texts = read_grammar(arguments.model), [text for _, text in sentences]
    if arguments.using:
        raise InputError(f"--with is for a run's folder, and {arguments.model} is a grammar")
    for place, text in sentences:
        with naming(place):
            sentence_words(text, MAX_SCORED_WORDS)
    with naming(arguments.model):
        scored = Parser(grammar, False, Sampling()).surprisals(texts)
    spelled = [[word for word, _ in steps if word is not None] for steps in scored]
    return [
        (text, steps, words, unknown_words(grammar, words) if steps[-1][1] == math.inf else None)
        for text, steps, words in zip(texts, scored, spelled, strict=True)
    ]

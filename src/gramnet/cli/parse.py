"""`gramnet parse`: parse sentences with a grammar's Boltzmann machine, or with a learned one."""

import argparse
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from gramnet.cli.arguments import (
    add_sentence_arguments,
    add_trust_argument,
    given_sentences,
    printing_caveat,
)
from gramnet.errors import InputError
from gramnet.files import naming, read_text

if TYPE_CHECKING:
    from gramnet.parser.chains import Sampling


def run(argv: list[str]) -> None:
    arguments = _argument_parser().parse_intermixed_args(argv)
    # Imported here, so that --help answers at once.
    from gramnet.parser.chains import Sampling

    sweeps = Sampling.sweeps if arguments.sweeps is None else arguments.sweeps
    sampling = Sampling(arguments.method, sweeps, device=arguments.device)
    is_run = os.path.isdir(arguments.grammar)  # noqa: PTH112 (Path("") is a folder)
    for text in (_by_run if is_run else _by_grammar)(arguments, sampling):
        print(text, end="\n" if arguments.json else "\n\n", flush=True)


def _by_grammar(arguments: argparse.Namespace, sampling: "Sampling") -> Iterator[str]:
    from gramnet.grammar.reading import read_grammar
    from gramnet.parser.parser import Parser
    from gramnet.parser.repair import with_repair
    from gramnet.parser.request import sentence_words
    from gramnet.parser.text import READINGS_DRAWN, describe

    if arguments.text:
        raise InputError("--text is for a learned parser: give a written grammar a sentence a line")
    grammar = read_grammar(arguments.grammar)
    sentences = given_sentences(arguments)
    with naming(arguments.grammar):
        parser = Parser(grammar, arguments.prune, sampling)
    for place, sentence in sentences:
        with naming(place):
            sentence_words(sentence)
    results = parser.parse_all(
        [sentence for _, sentence in sentences],
        marginals=arguments.marginals,
        readings=arguments.readings or not arguments.json,
        preferences=arguments.preferences,
        seed=arguments.seed,
        progress=not sys.stdout.isatty(),  # On a screen, the answers show the progress.
    )
    for place, _ in sentences:
        with naming(place if arguments.device is None else f"the batch that starts at {place}"):
            result = next(results)
        result, repair = with_repair(result, parser.repair)
        if arguments.json:
            yield result.to_json(repair)
        else:
            is_unmet = arguments.unmet and not result.tree
            diagnosis = parser.fragments(result.sentence) if is_unmet else None
            yield describe(result, diagnosis, repair, arguments.readings or READINGS_DRAWN)


def _by_run(arguments: argparse.Namespace, sampling: "Sampling") -> Iterator[str]:
    if sampling.method != "blocks":
        raise InputError(f"--method {sampling.method}: a learned parser's only method is blocks")
    if arguments.prune or arguments.sweeps is not None:
        flag = "--prune" if arguments.prune else "--sweeps"
        raise InputError(f"{flag} is for a written grammar, and has no effect on a learned parser")
    sentences = _given_texts(arguments) if arguments.text else given_sentences(arguments)
    from gramnet.parser.text import READINGS_DRAWN, describe
    from gramnet.tasks.treebank.estimator import TreebankParser

    model = TreebankParser.load(arguments.grammar, trust=arguments.trust, device="cpu")
    model.network_.to(sampling.device or "cpu")
    if arguments.text:
        sentences = [
            (f"{place}, the sentence that starts {sentence[:40]!r}", sentence)
            for place, text in sentences
            for sentence in model.sentences(text)
        ]
    words = [model._parser.words(sentence, place) for place, sentence in sentences]
    with printing_caveat(model.caveat, arguments.json):
        results = model.parse_all(
            words,
            marginals=arguments.marginals,
            readings=arguments.readings,
            preferences=arguments.preferences,
            seed=arguments.seed,
            progress=not sys.stdout.isatty(),
        )
    for (_, sentence), result in zip(sentences, results, strict=True):
        # People are shown the words that the spans count.
        yield (
            replace(result, sentence=sentence).to_json()
            if arguments.json
            else describe(result, drawn=arguments.readings or READINGS_DRAWN)
        )


def _given_texts(arguments: argparse.Namespace) -> list[tuple[str, str]]:
    """Each argument, and the whole of the input file, after its place."""
    if not arguments.sentences and arguments.input is None:
        raise InputError("no text: give it as an argument, or with --input FILE")
    if text := next(filter(os.path.isfile, arguments.sentences), None):
        raise InputError(f"{text} is a file: to parse what it holds, write --text --input {text}")
    texts = [(f"text {number}", text) for number, text in enumerate(arguments.sentences, 1)]
    if arguments.input is not None:
        texts.append((arguments.input, read_text(arguments.input)))
    return texts


def _argument_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gramnet parse", description="Parse sentences with a written or a learned grammar."
    )
    parser.add_argument(
        "grammar",
        metavar="GRAMMAR|RUN",
        help="a file in NLTK's CFG or PCFG format, or the folder of a treebank run",
    )
    add_sentence_arguments(parser)
    parser.add_argument(
        "--text", action="store_true", help="for a run: split running text into its sentences"
    )
    parser.add_argument(
        "--method",
        default="blocks",
        metavar="M",
        help="blocks (the default, and exact); or tempering or annealing, which flip single units",
    )
    parser.add_argument(
        "--device", metavar="D", help="run as batched tensor ops on this torch device: cpu, cuda"
    )
    parser.add_argument(
        "--prune",
        action="store_true",
        help="for tempering and annealing: drop the units that the words can't support",
    )
    parser.add_argument(
        "--marginals", action="store_true", help="give each constituent's probability and error"
    )
    parser.add_argument(
        "--readings", type=natural, default=0, metavar="K", help="give the K likeliest trees"
    )
    parser.add_argument(
        "--preferences", type=Path, metavar="FILE", help="what to favour, by labels and head words"
    )
    parser.add_argument(
        "--unmet", action="store_true", help="without a tree, list the constraints left unmet"
    )
    parser.add_argument("--seed", type=natural, default=0, metavar="N")
    parser.add_argument(
        "--sweeps", type=natural, metavar="N", help="the sampling budget, for a written grammar"
    )
    add_trust_argument(parser)
    return parser


def natural(text: str) -> int:
    """argparse names this function in its message about a bad value."""
    if int(text) < 0:
        raise ValueError(text)
    return int(text)

"""`gramnet parse`: parse sentences with a grammar's Boltzmann machine."""

import argparse
import sys

from gramnet.cli.sentence_arguments import add_sentence_arguments, given_sentences
from gramnet.errors import InputError


def run(argv: list[str]) -> None:
    arguments = _argument_parser().parse_intermixed_args(argv)
    # Imported here, so that --help answers at once.
    from gramnet.grammar.reading import read_grammar
    from gramnet.parsing.parser import Parser, sentence_words
    from gramnet.report.parser_text import describe
    from gramnet.sampling.search import Sampling

    grammar = read_grammar(arguments.grammar)
    sentences = given_sentences(arguments)
    sampling = Sampling() if arguments.sweeps is None else Sampling(sweeps=arguments.sweeps)
    parser = Parser(grammar, arguments.prune, sampling)
    try:
        for place, sentence in sentences:  # noqa: B007 (the handler names the place)
            sentence_words(sentence)
        for place, sentence in sentences:  # noqa: B007
            result = parser.parse(
                sentence,
                marginals=arguments.marginals,
                readings=not arguments.json,
                seed=arguments.seed,
            )
            if arguments.json:
                print(result.to_json(), flush=True)
                continue
            diagnosis = None if result.tree else parser.fragments(sentence, seed=arguments.seed)
            text = describe(result, diagnosis)
            encoding = sys.stdout.encoding
            print(text.encode(encoding, "replace").decode(encoding), end="\n\n", flush=True)
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def _argument_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gramnet parse", description="Parse sentences with a grammar's Boltzmann machine."
    )
    parser.add_argument("grammar", metavar="GRAMMAR", help="a file in NLTK's CFG or PCFG format")
    add_sentence_arguments(parser)
    parser.add_argument(
        "--prune",
        action="store_true",
        help="let a chart drop the units that the words can't support; large grammars need it",
    )
    parser.add_argument(
        "--marginals", action="store_true", help="give each constituent's probability and error"
    )
    parser.add_argument("--seed", type=natural, default=0, metavar="N")
    parser.add_argument("--sweeps", type=natural, metavar="N", help="the sampling budget")
    return parser


def natural(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)

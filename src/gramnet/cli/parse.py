"""`gramnet parse`: parse sentences with a grammar's Boltzmann machine."""

import argparse
import sys

from gramnet.cli.sentence_arguments import add_sentence_arguments, given_sentences
from gramnet.files import naming


def run(argv: list[str]) -> None:
    arguments = _argument_parser().parse_intermixed_args(argv)
    # Imported here, so that --help answers at once.
    from gramnet.grammar.reading import read_grammar
    from gramnet.parsing.parser import Parser
    from gramnet.parsing.request import sentence_words
    from gramnet.report.parser_text import describe
    from gramnet.sampling.settings import Sampling

    grammar = read_grammar(arguments.grammar)
    sentences = given_sentences(arguments)
    sweeps = Sampling.sweeps if arguments.sweeps is None else arguments.sweeps
    sampling = Sampling(arguments.method, sweeps, device=arguments.device)
    with naming(arguments.grammar):
        parser = Parser(grammar, arguments.prune, sampling)
    for place, sentence in sentences:
        with naming(place):
            sentence_words(sentence)
    results = parser.parse_all(
        [sentence for _, sentence in sentences],
        marginals=arguments.marginals,
        readings=not arguments.json,
        seed=arguments.seed,
        progress=not sys.stdout.isatty(),  # On a screen, the answers show the progress.
    )
    for place, sentence in sentences:
        with naming(place if arguments.device is None else f"the batch that starts at {place}"):
            result = next(results)
        if arguments.json:
            print(result.to_json(), flush=True)
            continue
        text = describe(result, None if result.tree else parser.fragments(sentence))
        encoding = sys.stdout.encoding
        print(text.encode(encoding, "replace").decode(encoding), end="\n\n", flush=True)


def _argument_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gramnet parse", description="Parse sentences with a grammar's Boltzmann machine."
    )
    parser.add_argument("grammar", metavar="GRAMMAR", help="a file in NLTK's CFG or PCFG format")
    add_sentence_arguments(parser)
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
    parser.add_argument("--seed", type=natural, default=0, metavar="N")
    parser.add_argument("--sweeps", type=natural, metavar="N", help="the sampling budget")
    return parser


def natural(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)

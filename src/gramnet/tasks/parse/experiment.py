"""`experiment=parse`: the parser over many sentences, so that its settings can be swept."""

import statistics
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from gramnet.errors import InputError
from gramnet.files import files_in, naming, read_text, write_text
from gramnet.grammar.binary import binary_form
from gramnet.grammar.language import StringDrawer
from gramnet.grammar.reading import grammar_from_text, read_grammar
from gramnet.grammar.rules import Grammar
from gramnet.parser.by_single_units import watch_annealing
from gramnet.parser.chains import Method, Sampling, loosened
from gramnet.parser.parser import Parser
from gramnet.parser.preferences import Preferences
from gramnet.parser.repair import with_repair
from gramnet.parser.request import MAX_READINGS, MAX_WORDS, Request, sentence_words
from gramnet.parser.results import Parse
from gramnet.parser.single_units.network import NetworkBuilder
from gramnet.parser.single_units.schedules import Annealing
from gramnet.phrasing import counted
from gramnet.run.report.board import finish_run, writing_board
from gramnet.run.settings import RunSettings
from gramnet.run.terminal import cells, print_summary
from gramnet.sections import Section, Text, checked
from gramnet.tasks.parse.paper_weights import GRAMMAR_6
from gramnet.tasks.parse.report import write_parse_report

_SHOWN = 3  # sentences with a tree, and as many without, that the report draws
_MOST_WATCHED = 50_000  # units
_SUMMARY = (  # a row's label, its metric, and its format if it is no percentage
    ("Parsed", "parse/parsed", None),
    ("Proved impossible", "parse/impossible", None),
    ("Not found", "parse/not_found", None),
    ("Mean energy of the trees found", "parse/mean_energy", ".4g"),
    ("Seconds", "time/parse_s", ".3g"),
)


class ParserSection(Section):
    grammar: Text | None
    sentences: Text | None
    preferences: Text | None
    count: int = Field(ge=1, le=1_000_000)
    length: int = Field(ge=1, le=MAX_WORDS)
    prune: bool
    marginals: bool
    readings: int = Field(ge=0, le=MAX_READINGS)
    method: Method
    sweeps: int = Field(ge=1)
    tolerance: float = Field(gt=0, lt=1)


class ParserRunSettings(RunSettings):
    """What this experiment and `selman1985` share."""

    # Nothing is trained, so there is nothing to take from another run.
    from_run: None
    resume: None

    def sampler_device(self) -> str | None:
        """None is the compiled CPU kernel, which needs no batch to be quick."""
        is_tensor_run = self.backend == "torch" or self.device == "cuda"
        return str(self.torch_device()) if is_tensor_run else None


class ParseSettings(ParserRunSettings):
    parser: ParserSection


def run(config: dict[str, Any], folder: Path) -> float:
    settings = checked(ParseSettings, config)
    section, seed = settings.parser, settings.seed
    grammar = read_grammar(section.grammar) if section.grammar else grammar_from_text(GRAMMAR_6)
    sentences = _sentences(section, grammar, seed)
    sampling = Sampling(
        section.method, section.sweeps, section.tolerance, settings.sampler_device()
    )
    parser = Parser(grammar, section.prune, sampling)
    preferences = Preferences(Path(section.preferences)) if section.preferences else None
    asked: dict[str, Any] = {"preferences": preferences, "readings": section.readings, "seed": seed}
    parses = list(parser.parse_all(sentences, marginals=section.marginals, **asked))
    write_text(folder / "parses.jsonl", "".join(parse.to_json() + "\n" for parse in parses))
    metrics = _metrics(parses)

    shown = [parse for parse in parses if parse.tree][:_SHOWN]
    annealing = _annealing(grammar, section, shown[0], seed) if shown else None
    if settings.report:
        if not section.marginals:  # The pictures must not cost more than the run.
            sketcher = Parser(grammar, section.prune, loosened(sampling))
            sketches = sketcher.parse_all([p.sentence for p in shown], marginals=True, **asked)
            shown = [new if new.tree else old for old, new in zip(shown, sketches, strict=True)]
        failed = [parse for parse in parses if not parse.tree][:_SHOWN]
        repaired = (with_repair(parse, parser.repair) for parse in failed)
        failures = [(parse, parser.fragments(parse.sentence), repair) for parse, repair in repaired]
        write_parse_report(
            folder, parses, shown, failures, annealing, metrics, settings.model_dump()
        )
    finish_parser_run(folder, settings, metrics, annealing)

    columns: dict[str, dict[str, float]] = {section.method: metrics}
    if section.method != "blocks":  # A search stands beside the default method's answers.
        exact = Parser(grammar, False, Sampling())
        proved = list(exact.parse_all(sentences, preferences=preferences))
        kind = "exact" if all(parse.exact for parse in proved) else "sampled"
        columns[f"blocks ({kind})"] = column = _metrics(proved)
        # Both columns' mean energies are over the sentences that the search parsed.
        same = [truth for truth, parse in zip(proved, parses, strict=True) if parse.tree]
        column.pop("parse/mean_energy", None)
        if same:
            column["parse/mean_energy"] = _metrics(same)["parse/mean_energy"]
    rows = [
        (label, *(cells(column, key, style=style)[0] for column in columns.values()))
        for label, key, style in _SUMMARY
    ]
    print_summary((counted(len(parses), "sentence"), *columns), rows, folder)
    return metrics["parse/parsed"]


def finish_parser_run(
    folder: Path,
    settings: ParserRunSettings,
    metrics: dict[str, float],
    annealing: Annealing | None,
) -> None:
    """Log the cooling's curve, and write the metrics."""
    with writing_board(folder) as board:
        stages = zip(annealing.temperatures, annealing.energies, strict=True) if annealing else ()
        for step, (temperature, energy) in enumerate(stages):
            board.log_metrics({"anneal/temperature": temperature, "anneal/energy": energy}, step)
        finish_run(board, settings, metrics)


def _annealing(
    grammar: Grammar, section: ParserSection, parse: Parse, seed: int
) -> Annealing | None:
    """The picture of the single-unit machine. A run of blocks has it only where it is small."""
    assert parse.tree
    builder, request = NetworkBuilder(section.prune), Request.of(seed=seed)
    try:
        clamped = builder.clamped(binary_form(grammar), parse.tree.words(), request)
    except InputError:  # It is past a limit.
        return None
    if not clamped or (section.method == "blocks" and clamped.machine.size > _MOST_WATCHED):
        return None
    return watch_annealing(clamped, request.generator(), None)


def _sentences(section: ParserSection, grammar: Grammar, seed: int) -> list[str]:
    if section.sentences is None:
        drawer, rng = StringDrawer(grammar, section.length), np.random.default_rng(seed)
        if section.length not in drawer.lengths:
            raise InputError(
                f"parser.length={section.length}: the grammar has no sentence of that length; "
                "choose another, or give parser.sentences"
            )
        return [" ".join(drawer.draw(section.length, rng)) for _ in range(section.count)]
    sentences = []
    for path in files_in(section.sentences)[0]:
        for number, line in enumerate(read_text(path).split("\n"), 1):
            with naming(f"{path}, line {number}"):
                sentences += [line.strip()] if sentence_words(line) else []
    if not sentences:
        raise InputError(f"{section.sentences}: no sentences")
    return sentences


def _metrics(parses: list[Parse]) -> dict[str, float]:
    metrics = {
        f"parse/{status}": statistics.fmean(parse.status == status for parse in parses)
        for status in ("parsed", "not_found", "impossible")
    }
    metrics["parse/exact"] = statistics.fmean(parse.exact for parse in parses)
    metrics["parse/sentences"] = len(parses)
    if energies := [parse.energy for parse in parses if parse.energy is not None]:
        metrics["parse/mean_energy"] = statistics.fmean(energies)
    if errors := [marginal.error for parse in parses for marginal in parse.marginals or ()]:
        metrics["parse/largest_error"] = max(errors)
    if any(parse.applied is not None for parse in parses):
        metrics["parse/preferred"] = statistics.fmean(bool(parse.applied) for parse in parses)
    metrics["time/parse_s"] = sum(parse.seconds for parse in parses)
    return metrics

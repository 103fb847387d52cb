"""`experiment=treebank`, `TreebankParser` and `gramnet parse RUN`, on the built-in sample."""

import json
import pickle
import re
import shutil
from pathlib import Path

import nltk
import numpy as np
import pytest
import torch
from lightning import Callback, Trainer
from sklearn.exceptions import NotFittedError

from gramnet import Checkpoints, InputError, TreebankParser, compile_grammar, load_run
from gramnet.cli import main
from gramnet.parser.results import Marginal
from gramnet.run.folder import RunFolder, digest_of
from gramnet.tasks.treebank.bracketing import Bracketing, Reliability
from gramnet.tasks.treebank.data import TreebankData
from gramnet.tasks.treebank.learned_parser import MAX_CHARACTERS, MAX_WORDS
from gramnet.tasks.treebank.reading import SAMPLE, SAMPLE_CAVEAT, read_treebank

SMALL = {"units": 16, "layers": 1, "embedding": 32, "span_units": 32, "symbols": 10}
QUICK = {"epochs": 6, "learning_rate": 0.04}
OVERRIDES = [
    "experiment=treebank",
    "data.validation_share=0.2",
    *(f"model.{key}={value}" for key, value in SMALL.items()),
    *(f"training.{key}={value}" for key, value in QUICK.items()),
]
TREES = [str(tree.tree()) for tree in read_treebank(SAMPLE).trees]
SENTENCE = "The farmer watched the fox with a lamp ."


@pytest.fixture(scope="module")
def run(train, tmp_path_factory):
    """Moved, and with its data files gone."""
    home = tmp_path_factory.mktemp("treebank")
    (home / "trees").mkdir()
    shutil.copy(SAMPLE, home / "trees")
    train(home / "first", *OVERRIDES, "report=true", f"data.train={home / 'trees'}")
    shutil.rmtree(home / "trees")
    return (home / "first").rename(home / "moved")


@pytest.fixture(scope="module")
def model(run):
    return load_run(run)


def read_data(model, **keys):
    settings = model._data.settings
    data = settings.data.model_copy(update=keys)
    return TreebankData.read(settings.model_copy(update={"data": data}))


def test_a_run_learns_and_writes_its_results(run, model):
    metrics = json.loads((run / "metrics.json").read_text())
    assert metrics["test/f1"] > 0.7 and metrics["test/pcfg_f1"] > 0.7
    assert 0.3 < metrics["test/f1_low"] < metrics["test/f1"] <= metrics["test/f1_high"]
    assert metrics["test/f1"] == model.score(run / "predictions.gold.mrg")
    assert (run / "predictions.gold.mrg").read_text().splitlines() == TREES[-12:]
    assert metrics["model/temperature"] == model.temperature_ != 1
    assert list(run.glob("events.out.tfevents.*"))
    report = (run / "report.html").read_text("utf-8")
    for name in ("f1_by_length", "f1_by_label", "calibration", "worst_1", "worst_1_gold"):
        assert f'data-name="{name}"' in report


def test_the_plain_pcfg_parses_alike_in_nltk_and_here(run):
    words = ["The", "<unk>", "saw", "the", "otter", "."]
    grammar = nltk.PCFG.fromstring((run / "grammar.pcfg").read_text("utf-8"))
    (theirs,) = nltk.ViterbiParser(grammar).parse(words)
    ours = compile_grammar(run / "grammar.pcfg").parse(words)
    assert str(ours.tree) == theirs.pformat(margin=1000)
    assert ours.energy == pytest.approx(-theirs.logprob() * 0.69314718)


def test_the_estimator_is_the_experiment(model, tmp_path):
    trees = [nltk.Tree.fromstring(text) for text in TREES[:-12]]
    fresh = TreebankParser(**SMALL, **QUICK, validation_share=0.2)
    with pytest.raises(NotFittedError):
        fresh.predict(["a"])
    state = torch.get_rng_state()
    fresh.fit(trees).save(tmp_path / "saved", report=False)
    assert torch.equal(state, torch.get_rng_state())
    expected = model.parse(SENTENCE, marginals=True)
    for other in (pickle.loads(pickle.dumps(fresh)), TreebankParser.load(tmp_path / "saved")):
        found = other.parse(SENTENCE, marginals=True)
        assert (found.tree, found.marginals) == (expected.tree, expected.marginals)


def test_a_resumed_fit_makes_the_same_grafts(tmp_path):
    class Copying(Callback):
        def on_train_epoch_start(self, trainer, module):
            epochs.append(module.progress.epoch)
            if epochs == [*range(module.round_epochs + 1)]:
                shutil.copytree(tmp_path / "whole", tmp_path / "broken")

    epochs = []
    trees = [f"(S (NP (N n{n})) (VP (V v{n})))" for n in range(10)]
    settings = SMALL | {"batch_size": 1, "epochs": 12, "validation_share": 0}  # 10 in a round
    whole, resumed = (
        TreebankParser(**settings, callbacks=[Checkpoints(tmp_path / name), Copying()]).fit(trees)
        for name in ("whole", "broken")
    )
    assert epochs == [*range(12), 10, 11]
    weights = resumed.network_.state_dict(), whole.network_.state_dict()
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_grafted_words_keep_their_spelling_and_the_last_epoch_has_none(model):
    data = model._data
    module, own = model._training_module(data, []), data.words(data.train).spellings.values
    module.trainer = Trainer(accelerator="cpu", logger=False)
    next(module.steps())
    tags, spellings = module._tags.values, module._words.spellings.values
    assert not np.array_equal(spellings, own)
    numbers = [data.encoder.grammar.tags.index(tag) for tree in data.train for tag in tree.tags]
    assert set(zip(tags, map(tuple, spellings), strict=True)) <= set(
        zip(numbers, map(tuple, own), strict=True)
    )
    module.progress.epoch = module.attempt_epochs - 1
    next(module.steps())
    assert np.array_equal(module._words.spellings.values, own)


def test_raw_tokenised_and_listed_sentences_get_one_tree(model):
    words = ["The", "zorbs", "did", "n't", "glimmer", "(", "today", ")", "."]
    given = ["The zorbs didn’t glimmer (today).", " ".join(words), words]
    first, *others = model.predict(given)
    assert others == [first, first] and first.words() == tuple(words)
    tree = nltk.Tree.fromstring(str(first))
    assert tree.label() == "S" and tree.leaves()[5] == "-LRB-"
    known = {node.label() for text in TREES for node in nltk.Tree.fromstring(text).subtrees()}
    assert {node.label() for node in tree.subtrees()} <= known
    assert [len(tree.words()) for tree in model.predict(["Rain", ["AT&T,"]])] == [1, 1]
    assert model.predict([]) == []


def test_the_limits_and_bad_sentences(model):
    (tree,) = model.predict([["otters", "and"] * (MAX_WORDS // 2)])
    assert len(Bracketing.of(tree).tags) == MAX_WORDS
    assert model.parse("a" * MAX_CHARACTERS).status == "parsed"
    assert model.parse(" ").status == "impossible"
    for bad in ("a " * (MAX_WORDS + 1), "a" * (MAX_CHARACTERS + 1), float("nan"), ["a b"], ""):
        with pytest.raises(InputError, match="sentence 2"):
            model.predict(["fine", bad])
    with pytest.raises(InputError, match="expected a list"):
        model.parse_all("One sentence.")
    with pytest.raises(InputError, match="symbol XP"):
        model.parse(SENTENCE, biases={("XP", 0, 1): 1})


def test_preferences_move_an_attachment(model):
    low = ("NP", 3, 8)
    assert low in model.parse(SENTENCE, biases={low: 15}).tree.spans()
    assert low not in model.parse(SENTENCE, biases={low: -15}).tree.spans()
    assert low in model.parse(SENTENCE, couplings={(low, ("NP", 0, 2)): 15}).tree.spans()


def test_stated_preferences_reach_a_learned_parser(run, model, tmp_path, capsys):
    (stated := tmp_path / "stated.txt").write_text("noun: +20 NN:'saw'")
    sentence = "Tom saw the otter ."
    assert ("NN", 1, 2) not in model.parse(sentence).tree.spans()
    assert ("NN", 1, 2) in model.parse(sentence, preferences=stated).tree.spans()
    assert main(["parse", str(run), sentence, "--preferences", str(stated)]) == 0
    assert "preferred: noun (+20) at NN[1:2] (head 'saw')" in capsys.readouterr().out


def test_a_finished_run_learns_couplings_and_is_tested_by_file(train, run, tmp_path):
    (test := tmp_path / "test").mkdir()
    for name, trees in {"b.mrg": TREES[-5:-3], "c": TREES[-3:]}.items():
        (test / name).write_text("\n".join(["((X (-NONE- *)))", *trees]))
    changes = "model.couplings=true", f"data.test={test}"
    metrics = train(tmp_path / "coupled", f"from_run={run}", *changes)
    assert (metrics["time/train_s"], metrics["data/test_trees"]) == (0, 5)
    model = TreebankParser.load(tmp_path / "coupled")
    assert model._data.test_files == ("b.mrg",) * 2 + ("c",) * 3
    by_file = [metrics["test/f1_by/b.mrg"], metrics["test/f1_by/c"]]
    assert by_file == [model.score(test / "b.mrg"), model.score(test / "c")] and all(by_file)
    assert any(model.couplings_.values())
    parse = model.parse("Tom saw the otters and the herons .", marginals=True)
    assert not parse.exact and parse.converged and max(m.error for m in parse.marginals) > 0
    assert model.parse("The otter swims .").exact


def test_a_test_folder_inside_the_training_folder_is_never_trained_on(model, tmp_path):
    (tmp_path / "test").mkdir()
    for path, trees in {"a.mrg": TREES[:20], "test/b.mrg": TREES[20:23]}.items():
        (tmp_path / path).write_text("\n".join(trees))
    data = read_data(model, train=str(tmp_path), test=str(tmp_path / "test"))
    assert (len(data.train + data.validation), len(data.test)) == (20, 3)


def test_long_trees_are_left_out_of_training_and_counted(model):
    data = read_data(model, train=None, max_words=7)
    assert max(len(tree.words) for tree in data.train + data.validation) == 7
    left_out = [int(n) for n in re.findall(r"(\d+) of more than 7 words", " ".join(data.notes))]
    assert sum(left_out) == len(TREES) - len(data.train + data.validation + data.test)
    with pytest.raises(InputError, match=r"data\.max_words"):
        read_data(model, train=None, max_words=1)


def test_the_parse_subcommand(run, model, capsys):
    assert main(["parse", str(run), "Tom's boat sank.", "", "--marginals", "--json"]) == 0
    first, empty = map(json.loads, capsys.readouterr().out.splitlines())
    assert (first["sentence"], first["status"]) == ("Tom's boat sank.", "parsed")
    assert first["tree"] == str(model.parse("Tom 's boat sank .").tree)
    assert first["marginals"][0].items() >= {"label": "S", "start": 0, "end": 5}.items()
    assert (empty["status"], empty["marginals"]) == ("impossible", [])
    assert main(["parse", str(run), "Tom's boat sank.", "--marginals"]) == 0
    assert "Tom 's boat sank ." in capsys.readouterr().out


def test_running_text(run, model, refusal, tmp_path, capsys):
    text = "Otters\n\nMr. Lee ran in\nMay. The fox ate (daily)."
    sentences = ["Otters", "Mr. Lee ran in May.", "The fox ate (daily)."]
    assert model.sentences(text) == sentences and model.sentences(" \n") == []
    assert model.predict(["It ran. It ate."])[0].words() == ("It", "ran", ".", "It", "ate", ".")
    (file := tmp_path / "text.txt").write_text(text, "utf-16", newline="\r\n")
    assert main(["parse", str(run), "Go. Run.", "--input", str(file), "--text", "--json"]) == 0
    parses = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert [parse["sentence"] for parse in parses] == ["Go.", "Run.", *sentences]
    assert [parse["tree"] for parse in parses[2:]] == list(map(str, model.predict(sentences)))
    too_long = refusal("parse", run, "Go. " + "A " * 301, "--text")
    assert "text 1, the sentence that starts 'A A" in too_long and "301 words" in too_long
    assert "for a learned parser" in refusal("parse", run / "grammar.pcfg", "a", "--text")
    assert "write --text --input" in refusal("parse", run, file, "--text")
    with pytest.raises(InputError, match="expected text"):
        model.sentences(sentences)


def test_refusals(refusal, run, tmp_path):
    (bad := tmp_path / "bad.mrg").write_text(f"{TREES[0]}\n(S (N a)\n")
    assert "bad.mrg, line 2: unbalanced" in refusal("train", *OVERRIDES, f"data.test={bad}")
    assert "sentence 2: 301 words" in refusal("parse", run, "a", "a " * 301)
    assert "--method" in refusal("parse", run, "a", "--method", "annealing")
    assert "--sweeps is for a written" in refusal("parse", run, "a", "--sweeps", "9")
    assert "--prune is for a written" in refusal("parse", run, "a", "--prune")
    assert "use it with gramnet parse" in refusal("score", run, "a")


def test_only_a_parser_of_the_built_in_sample_says_so(run, model, tmp_path, capsys):
    assert SAMPLE_CAVEAT not in model.notes_
    toy = RunFolder(shutil.copytree(run, tmp_path / "toy"))
    read_data(model, train=None).store(toy)
    for folder, flags, counts in (
        (run, [], (0, 0)),
        (toy.path, [], (1, 0)),
        (toy.path, ["--json"], (0, 1)),
    ):
        capsys.readouterr()
        assert main(["parse", str(folder), "Rain", "Snow", *flags]) == 0
        assert tuple(text.count(SAMPLE_CAVEAT) for text in capsys.readouterr()) == counts
    for first in (TreebankParser.parse, TreebankParser.predict):
        parser = load_run(toy.path)
        with pytest.warns(UserWarning, match="built-in sample") as caught:
            first(parser, ["Rain"])
            parser.parse("Snow")
        assert len(caught) == 1


def test_a_tree_that_is_too_long_has_its_brackets_missed(model):
    long, own = f"(S {'(NN otter) ' * (MAX_WORDS + 1)})", model.predict([SENTENCE])[0]
    brackets = len(Bracketing.of(own).phrases())
    assert model.score([long, own]) == pytest.approx(2 * brackets / (2 * brackets + 1))
    assert model.score([long]) == 0


def test_a_run_keeps_odd_trees_whole(train, tmp_path):
    """Hundreds of rare chains, a no-break space, a root, and a test tree that is too long."""
    rare = [
        f"(ROOT (S (A{n % 20} (B{n // 20} (CD 3\xa01/4))) (NNP U.S.) (. .)))" for n in range(260)
    ]
    (tmp_path / "train.mrg").write_text("\n".join(rare), "utf-8")
    (tmp_path / "test.mrg").write_text(f"{rare[0]}(S {'(NN a) ' * (MAX_WORDS + 1)})", "utf-8")
    files = (f"data.{name}={tmp_path / name}.mrg" for name in ("train", "test"))
    quick = "training.epochs=1", "training.batch_size=100", "data.validation_share=0"
    metrics = train(tmp_path / "run", *OVERRIDES, *quick, *files)
    assert (metrics["data/train_trees"], metrics["data/test_trees"]) == (260, 2)
    for name in ("gold", "evalb"):
        first, _ = (tmp_path / f"run/predictions.{name}.mrg").read_text("utf-8").splitlines()
        assert first.startswith("(TOP (S ") and "(CD 3\xa01/4)" in first
    model, words = load_run(tmp_path / "run"), ("3\xa01/4", "U.S.", ".")
    assert model.score(tmp_path / "test.mrg") == metrics["test/f1"] > 0
    assert model._data.train[0].words == model.predict([words])[0].words() == words
    with pytest.raises(InputError, match=r"sentence 2: .* not cut into words"):
        model.predict(["Rain", "猫が見た。"])


def test_the_digest_in_stored_checkpoints_still_names_their_trees(model):
    words = "(N wild) (H -) (N type) (N anti-viral) (H -) (N 1/2) (S +) (N a+b) (S +)"
    data = TreebankData.of(model._data.settings, read_treebank([f"(X {words})"] * 5).trees, [])
    assert digest_of(data.identity) == "f5f8eccc712b6d52"


def test_the_calibration_error():
    gold = read_treebank(["(S (NP (N a)) (N b))"]).trees
    listed = [("S", 0, 2, 1.0), ("NP", 0, 1, 0.9), ("NP", 1, 2, 0.3), ("VP", 1, 2, 0.05)]
    reliability = Reliability.of(gold, [[Marginal(*row, 0.0) for row in listed]])
    assert reliability.error == pytest.approx((2 * 0.05 + 0.3) / 3)


def test_pretrained_vectors_are_input(tmp_path):
    transformers = pytest.importorskip("transformers")
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "otter", "##s", "(", "."]
    numbers = {piece: number for number, piece in enumerate(pieces)}
    tokenizer = transformers.BertTokenizer(numbers, do_lower_case=True)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = transformers.BertConfig(
        vocab_size=len(pieces), num_hidden_layers=3, max_position_embeddings=12, **sizes
    )
    with torch.random.fork_rng(devices=[]):
        bert = transformers.BertModel(config).eval()
    for part in (tokenizer, bert):
        part.save_pretrained(tmp_path / "bert")
    settings = SMALL | {"epochs": 1, "model": tmp_path / "bert", "cache": tmp_path / "cache"}
    model = TreebankParser("treebank_pretrained", **settings).fit(TREES[:8])
    assert list(Path(settings["cache"]).iterdir())

    encoded = model._parser.encode([["otters"] * 9, ["The", "otters", "-LRB-"]]).vectors
    assert encoded.values.any(axis=1).all()  # The first is longer than the model's 12 positions.
    states = bert(torch.tensor([[2, 5, 6, 7, 8, 3]]), output_hidden_states=True).hidden_states[2][0]
    expected = torch.stack([states[1], states[2:4].mean(0), states[4]])
    torch.testing.assert_close(
        torch.tensor(encoded.values[9:]).float(), expected, atol=0.03, rtol=0
    )

    before = model.parse(SENTENCE).energy
    model.network_.vector_mean += 1
    assert model.parse(SENTENCE).energy != before
    bert.embeddings.word_embeddings.weight.data += 1
    bert.save_pretrained(tmp_path / "bert")
    with pytest.raises(InputError, match="has changed"):
        model.predict([SENTENCE])


def test_a_stored_run_gives_the_answer_that_it_gave(tmp_path):
    stored = Path(__file__).parents[2] / "stored_runs" / "format_2_treebank"
    expected, model = json.loads((stored / "expected.json").read_text()), load_run(stored)
    parse = model.parse(expected["sentence"])
    assert (str(parse.tree), model.couplings_) == (expected["tree"], expected["couplings"])
    assert parse.energy == pytest.approx(expected["energy"], abs=1e-3)
    damaged = shutil.copytree(stored, tmp_path / "damaged")
    (damaged / "calibration.json").write_text('{"temperature": 1, "couplings": {"rhyme": 1}}')
    with pytest.raises(InputError, match=r"calibration\.json: damaged"):
        load_run(damaged)

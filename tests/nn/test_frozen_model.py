"""Hugging Face folders as they really come."""

import pytest

from gramnet import InputError
from gramnet.nn.frozen_model import load_frozen_model
from gramnet.tasks.classifier.pretrained import PretrainedEncoder

transformers = pytest.importorskip("transformers")
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "to", "who", "that"]


def save(folder, kind="Bert", head="Model", tokenizer=True):
    shape = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    shape |= {"vocab_size": 8, "intermediate_size": 8, "max_position_embeddings": 12}
    config = getattr(transformers, f"{kind}Config")(**shape)
    getattr(transformers, kind + head)(config).save_pretrained(folder)
    if tokenizer:
        transformers.BertTokenizer({w: i for i, w in enumerate(WORDS)}).save_pretrained(folder)
    return str(folder)


def test_a_checkpoint_with_other_keys_is_refused(tmp_path):
    safetensors = pytest.importorskip("safetensors.torch")
    file = f"{save(tmp_path)}/model.safetensors"
    safetensors.save_file({f"mine.{k}": v for k, v in safetensors.load_file(file).items()}, file)
    with pytest.raises(InputError, match="would be random"):
        load_frozen_model(str(tmp_path))


def test_a_folder_without_its_tokeniser_is_refused(tmp_path):
    with pytest.raises(InputError, match="save its tokeniser"):
        load_frozen_model(save(tmp_path, tokenizer=False))


@pytest.mark.parametrize(("kind", "words"), [("Bert", 10), ("Roberta", 8)])
def test_the_limit_comes_from_the_model_where_the_tokeniser_has_none(tmp_path, kind, words):
    encoder = PretrainedEncoder("pretrained", save(tmp_path, kind, "ForMaskedLM"), None)
    assert encoder.fitted([("to " * words,)]).features == 8
    with pytest.raises(InputError, match=f"limit of {words + 2} tokens"):
        encoder.fitted([("to " * (words + 1),)])


def test_a_model_that_changed_under_its_name_is_noticed(tmp_path):
    verbosity = transformers.logging.get_verbosity()
    fresh = PretrainedEncoder("pretrained", save(tmp_path / "m"), None, cache=str(tmp_path / "c"))
    encoder = fresh.fitted([("to who",)])
    save(tmp_path / "m")
    with pytest.raises(InputError, match="has changed since"):
        encoder.sequences([("to who",)])
    assert (
        fresh.fitted([("to who",)]).mean != encoder.mean
    )  # The cache isn't taken for the new one.
    assert transformers.logging.get_verbosity() == verbosity

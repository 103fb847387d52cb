"""Hugging Face folders as they really come."""

import numpy as np
import pytest
import torch

from gramnet import InputError
from gramnet.nn.pretrained import load_frozen_model
from gramnet.tasks.classifier.pretrained import PretrainedEncoder
from gramnet.tasks.treebank.words import WordVectors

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


SHAPE = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 1, "intermediate_size": 8}
TEXT, PICTURES = SHAPE | {"vocab_size": 8}, SHAPE | {"image_size": 4, "patch_size": 2}
GEMMA = TEXT | {"num_key_value_heads": 1, "head_dim": 8}
T5 = {"d_model": 8, "d_kv": 8, "d_ff": 8, "num_layers": 2, "num_heads": 1, "vocab_size": 8}
GPT2 = {"n_embd": 8, "n_layer": 2, "n_head": 1, "vocab_size": 8}


@pytest.mark.parametrize(
    ("kind", "config", "dtype", "text_part"),
    [
        ("BertModel", TEXT, torch.float16, ""),
        ("GPT2LMHeadModel", GPT2, torch.bfloat16, "transformer"),
        ("T5EncoderModel", T5, torch.float32, "encoder"),
        ("T5ForConditionalGeneration", T5, torch.float16, "encoder"),
        ("CLIPModel", {"text_config": TEXT, "vision_config": PICTURES}, None, "text_model"),
        (
            "Gemma3ForConditionalGeneration",
            {"text_config": GEMMA, "vision_config": PICTURES, "mm_tokens_per_image": 1},
            None,
            "model.language_model",
        ),
    ],
)
def test_both_tasks_get_the_models_own_vectors(tmp_path, kind, config, dtype, text_part):
    maker = getattr(transformers, kind)
    model = maker(maker.config_class(**config)).to(dtype).eval()
    model.save_pretrained(tmp_path)
    tokenizer = transformers.BertTokenizer({w: i for i, w in enumerate(WORDS)})
    tokenizer.save_pretrained(tmp_path)
    texts, reader = ["to who", "who that to to"], model.float().get_submodule(text_part)
    with torch.no_grad():
        ids = [torch.tensor([row]) for row in tokenizer(texts)["input_ids"]]
        wanted = [reader(input_ids=i, output_hidden_states=True).hidden_states[1][0] for i in ids]

    with torch.autocast("cpu", torch.bfloat16):
        encoder = PretrainedEncoder("pretrained", str(tmp_path), 1, (0,) * 8, (1,) * 8)
        tokens = encoder.sequences([(text,) for text in texts])
    assert tokens.lengths.tolist() == [4, 6]
    np.testing.assert_allclose(tokens.values, torch.cat(wanted), rtol=2**-8, atol=1e-6)

    vectors, cache = WordVectors.of(str(tmp_path), 1), str(tmp_path / "cache")
    words = vectors.encode([text.split() for text in texts], torch.device("cpu"), cache)
    unmarked = torch.cat([each[1:-1] for each in wanted])  # Each word is one token.
    np.testing.assert_allclose(words.values, unmarked, atol=0.03 * unmarked.abs().max().item())


@pytest.mark.parametrize(
    ("kind", "config", "stops"),
    [
        ("BertModel", TEXT, True),
        ("AlbertModel", TEXT | {"embedding_size": 8}, False),
        ("XLNetModel", {"d_model": 8, "n_layer": 2, "n_head": 1, "d_inner": 8}, False),
    ],
)
def test_the_blocks_above_the_layer_are_not_run(tmp_path, kind, config, stops):
    maker = getattr(transformers, kind)
    maker(maker.config_class(**config | {"vocab_size": 8})).save_pretrained(tmp_path)
    transformers.BertTokenizer({w: i for i, w in enumerate(WORDS)}).save_pretrained(tmp_path)
    frozen, rows, ends = load_frozen_model(str(tmp_path)), [[2, 4, 5], [6, 4, 3]], []
    wanted = frozen.model(torch.tensor(rows), output_hidden_states=True).hidden_states[1]
    frozen.model.register_forward_hook(lambda *_: ends.append(True))
    found = [vectors for _, vectors in frozen.token_vectors(rows, 1, "cpu")]
    torch.testing.assert_close(torch.stack(found), wanted)
    assert len(ends) == (not stops)


def test_a_model_that_reads_no_text_is_refused(tmp_path):
    transformers.ViTModel(transformers.ViTConfig(**PICTURES)).save_pretrained(tmp_path)
    transformers.BertTokenizer({w: i for i, w in enumerate(WORDS)}).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="can't be loaded to read text"):
        load_frozen_model(str(tmp_path))

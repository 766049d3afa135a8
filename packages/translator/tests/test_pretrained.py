"""Hugging Face's models through our Transformer and search, against `generate`."""

import json
from pathlib import Path

import pytest
import transformers
from tiny_models import SENTENCES, TASKS, generate, save_tiny_model

from translator import TranslatorError
from translator._models.opening import Task, check_name, open_model
from translator._search.eager import translate_eagerly

LINES = SENTENCES[:8]


def opened(family, folder, **changes):
    return open_model(str(folder), Task(**TASKS[family] | changes), "tiny")


@pytest.mark.parametrize("family", TASKS)
def test_each_family_gives_the_text_of_generate(family, tmp_path):
    folder = save_tiny_model(family, tmp_path)
    model = opened(family, folder).model
    for beams in (1, 3):
        expected, _ = generate(family, folder, LINES, num_beams=beams)
        assert len(set(expected)) > 1
        assert translate_eagerly(model, LINES, beams) == expected


@pytest.mark.parametrize("beams", [1, 4])
@pytest.mark.parametrize(
    "settings",
    [
        {"no_repeat_ngram_size": 2},
        {"repetition_penalty": 1.5},
        {"min_length": 12},
        {"max_new_tokens": 5, "forced_eos_token_id": None},
        {"length_penalty": 2.0, "early_stopping": "never"},
        {"length_penalty": 0.0, "early_stopping": True},
        {"suppress_tokens": list(range(5, 120)), "begin_suppress_tokens": list(range(120, 160))},
        {"bad_words_ids": [[i, i] for i in range(5, 200)]},
        {"eos_token_id": [0, *range(20, 30)], "renormalize_logits": False},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_generation_settings_are_honoured(settings, beams, tmp_path):
    folder = save_tiny_model("marian", tmp_path, **settings)
    expected, _ = generate("marian", folder, LINES, num_beams=beams)
    assert translate_eagerly(opened("marian", folder).model, LINES, beams) == expected


@pytest.mark.parametrize("family", TASKS)
def test_the_source_has_the_ids_of_the_models_own_tokenizer(family, tmp_path):
    folder = save_tiny_model(family, tmp_path)
    codec = opened(family, folder).model.codec
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    prefix, plain = TASKS[family].get("prefix", ""), {"add_special_tokens": False}
    for line in [*SENTENCES, "Ｔhe  ﬁne\u00a0house", "The 猫猫 house"]:
        ids, expected = codec.encode(line).ids, tokenizer(prefix + line, **plain)["input_ids"]
        assert expected in (ids[:-1], ids[1:-1], ids[:-2]), line
    assert codec.encode("The 猫猫 house").unknown == ["猫猫"]
    assert codec.encode("a </s> b").ids.count(tokenizer.eos_token_id) == 1


@pytest.mark.parametrize(
    ("family", "changes", "message"),
    [
        ("m2m100", {"tgt_lang": None}, "give --src-lang and --tgt-lang"),
        ("nllb", {"tgt_lang": "tlh"}, "--tgt-lang tlh is not one of its languages"),
        ("t5", {"prefix": "猫"}, "cannot spell the prefix"),
    ],
)
def test_a_task_that_the_model_cannot_do(family, changes, message, tmp_path):
    with pytest.raises(TranslatorError, match=f"^tiny: .*{message}"):
        opened(family, save_tiny_model(family, tmp_path), **changes)


def test_a_setting_that_the_search_lacks_is_refused(tmp_path):
    with pytest.raises(TranslatorError, match="do_sample"):
        opened("t5", save_tiny_model("t5", tmp_path, do_sample=True))


def test_a_folder_with_parts_missing_or_of_another_family(tmp_path):
    folder = save_tiny_model("t5", tmp_path)
    config = json.loads((folder / "config.json").read_text())
    for change, message in [({"num_layers": 3}, "lack"), ({"model_type": "gpt2"}, "a gpt2 model")]:
        (folder / "config.json").write_text(json.dumps(config | change))
        with pytest.raises(TranslatorError, match=message):
            opened("t5", folder)


def test_names_that_mean_no_model(tmp_path):
    with pytest.raises(TranslatorError, match="no such folder"):
        check_name(str(tmp_path / "none"))
    with pytest.raises(TranslatorError, match="no folder of a Hugging Face model"):
        check_name(str(tmp_path))
    (tmp_path / "model.onnx").touch()
    with pytest.raises(TranslatorError, match="train` command again"):
        check_name(str(tmp_path))


def test_version_1_of_a_runs_weights_opens():
    folder = Path(__file__).with_name("stored") / "weights-version-1"
    model = open_model(str(folder), Task(), "stored").model
    assert translate_eagerly(model, ["We eat bread."], beams=2) == ["Wir essen Brot."]

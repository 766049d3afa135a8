"""Conversions, against live torchtext."""

import pickle
from collections import Counter

import pytest
from samples import plain, sentences

from nmt_inputters import Loader, OptionError, Vocab, load_vocabs
from nmt_inputters.torchtext import from_torchtext, to_torchtext, to_torchtext_field

torch = pytest.importorskip("torch")
torchtext = pytest.importorskip("torchtext")


def test_a_field_from_our_vocabulary_gives_our_batch(corpus, vocabs):
    [batch] = Loader(corpus, vocabs, shuffle=False)
    for side, seed in (("src", 0), ("tgt", 1000)):
        field = to_torchtext_field(vocabs[side], batch_first=True, include_lengths=True)
        ids, lengths = field.process([line.split() for line in sentences(200, seed)])
        assert plain([ids, lengths]) == plain(
            [getattr(batch, side), getattr(batch, f"{side}_lengths")]
        )
        assert from_torchtext(field)["vocab"] == vocabs[side]


def test_a_live_or_saved_field_keeps_its_ids_and_specials(tmp_path):
    field = torchtext.data.Field(init_token="[", eos_token="]", unk_token="?", pad_token="_")
    field.build_vocab(line.split() for line in sentences(50, 1))
    torch.save(
        {"src": field, "label": torchtext.vocab.Vocab(Counter("ab"), specials=[])},
        tmp_path / "f.pt",
    )
    for vocabs in (from_torchtext([("src", field)]), load_vocabs(tmp_path / "f.pt")):
        vocab = vocabs["src"]
        assert vocab.tokens == field.vocab.itos
        assert vocab.decode([vocab.unk_id, vocab.pad_id, vocab.bos_id, vocab.eos_id]) == list(
            "?_[]"
        )
    assert (vocabs["label"].tokens, vocabs["label"].unk_id) == (["a", "b"], None)


def test_another_spelling_of_unknown_still_catches_new_words():
    converted = pickle.loads(pickle.dumps(to_torchtext(Vocab(["a", "?"], unk_token="?"))))
    assert (converted.itos, converted.stoi["a"], converted.stoi["new"]) == (["a", "?"], 0, 1)


def test_a_field_without_a_vocabulary():
    with pytest.raises(OptionError, match="whose vocabulary is built"):
        from_torchtext(torchtext.data.Field())

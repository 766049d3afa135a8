"""Beam search as ordinary Python. autograph-passes turns its loop into one ONNX `Loop`."""

from pathlib import Path

import torch
from torch import Tensor, nn

from nmt_inputters import Vocab
from translator.model import Transformer
from translator.recipes import RECIPES
from translator.text import Codec

BEAMS = 5
IMPOSSIBLE = -1e9


class BeamSearch(nn.Module):
    def __init__(self, model: Transformer, vocab: Vocab, length_exponent: float) -> None:
        super().__init__()
        self.model, self.length_exponent = model, length_exponent
        assert vocab.bos_id is not None
        self.bos_id, self.eos_id = vocab.bos_id, vocab.eos_id
        ids = torch.arange(len(vocab))
        markers = torch.tensor([vocab.unk_id, vocab.pad_id, vocab.bos_id])
        self.no_markers = nn.Buffer(IMPOSSIBLE * torch.isin(ids, markers))
        # A finished hypothesis keeps its place in the beam by adding padding at no cost.
        self.only_padding = nn.Buffer(IMPOSSIBLE * (ids != model.pad_id))

    def forward(self, src: Tensor) -> Tensor:
        """Padded source ids in; the best target ids out, padded after `</s>`."""
        batch, beams, device = src.shape[0], BEAMS, src.device
        vocab_size = self.only_padding.shape[0]
        sentence = torch.arange(batch * beams, device=device) // beams
        sources, mask = self.model.encode(src)
        sources, mask = [(k[sentence], v[sentence]) for k, v in sources], mask[sentence]
        caches = [(k[:, :, :0], v[:, :, :0]) for k, v in sources]
        # Each sentence has its own limit, so its result does not depend on its neighbours.
        limits = 2 * mask.flatten(1).sum(1) + 10

        last = torch.full_like(sentence, self.bos_id)
        tokens = last[:, None][:, :0]
        scores = IMPOSSIBLE * (torch.arange(batch * beams, device=device) % beams != 0)
        finished = torch.zeros_like(sentence, dtype=torch.bool)
        for step in range(2 * src.shape[1] + 10):
            log_probs, caches = self.model.step(last, step, sources, mask, caches)
            log_probs = torch.where(
                finished[:, None], self.only_padding, log_probs + self.no_markers
            )
            best, choices = (scores[:, None] + log_probs).reshape(batch, -1).topk(beams)
            scores, choices = best.flatten(), choices.flatten()
            parents, last = sentence * beams + choices // vocab_size, choices % vocab_size
            tokens = torch.cat([tokens[parents], last[:, None]], 1)
            caches = [(keys[parents], values[parents]) for keys, values in caches]
            finished = finished[parents] | (last == self.eos_id) | (limits <= step + 1)
            if finished.all():
                break

        per_token = scores / (tokens != self.model.pad_id).sum(1) ** self.length_exponent
        first_beam = torch.arange(batch, device=device) * beams
        return tokens[first_beam + per_token.reshape(batch, beams).argmax(1)]


def load_search(weights: Path, codec: Codec) -> BeamSearch:
    recipe, vocab = RECIPES[codec.unit], codec.vocabs["tgt"]
    model = Transformer(recipe, len(vocab), vocab.pad_id)
    model.load_state_dict(torch.load(weights))
    return BeamSearch(model, vocab, recipe.length_exponent).eval()

"""Running the search in PyTorch, as a model file would run it."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from translator._models.model import Model
from translator._runtime.batching import plan_batches, search_all
from translator._runtime.model_file import Results
from translator._search.beam_search import BeamSearch
from translator._search.operators import Matrix
from translator._text.sentences import encode_line, join_sentences

BATCH_SIZE = 128


@torch.no_grad()
def translate_eagerly(
    model: Model, lines: Sequence[str], beams: int, kind: type[Matrix] = Matrix
) -> list[str]:
    search, device = BeamSearch(model, kind), model.network.output.weight.device
    options = torch.tensor([[beams], [model.search.max_length]], device=device)

    def run(src: NDArray[np.int64]) -> Results:
        _, *results = search(torch.from_numpy(src).to(device), *options)
        return Results(*(result.cpu().numpy() for result in results))

    encoded = [encode_line(line, model.codec, split_sentences=True) for line in lines]
    sources = [sentence.ids for sentences in encoded for sentence in sentences]
    found = iter(search_all(sources, plan_batches(sources, BATCH_SIZE), model.search.pad_id, run))
    return [
        join_sentences([model.codec.decode(next(found).hypotheses[0]) for _ in sentences])
        for sentences in encoded
    ]

"""The training loop. It goes on from its last checkpoint as if it had never stopped."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from nmt_inputters import Corpus, Loader, prepare
from nmt_inputters.torch import DeviceIterator
from translator.errors import TranslatorError
from translator.files import replacing
from translator.loss import backpropagate
from translator.model import Transformer
from translator.optimizers import make_optimizers
from translator.recipes import RECIPES
from translator.text import MOST_TOKENS, Codec

MOST_STEPS_BETWEEN_CHECKPOINTS = 100


class Trainer:
    def __init__(self, codec: Codec, loader: Loader, steps: int) -> None:
        torch.manual_seed(0)
        self.recipe, vocab = RECIPES[codec.unit], codec.vocabs["tgt"]
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.model = Transformer(self.recipe, len(vocab), vocab.pad_id).to(self.device)
        self.optimizers = make_optimizers(self.model, self.recipe)
        self.loader, self.steps, self.step = loader, steps, 0
        self.saved_parts: list[Any] = [self.model, loader, *self.optimizers]

    def learn_from(self, src: torch.Tensor, tgt: torch.Tensor) -> float:
        real = tgt[:, 1:] != self.model.pad_id
        states, targets = self.model(src, tgt[:, :-1])[real], tgt[:, 1:][real]
        embedding = self.model.embedding.weight
        loss = backpropagate(states, embedding, targets, self.recipe.label_smoothing)
        warm_up = (self.step + 1) / (0.05 * self.steps)
        decay = (self.steps - self.step) / (0.95 * self.steps)
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * min(warm_up, decay, 1)
            optimizer.step()
            optimizer.zero_grad()
        self.step += 1
        return loss.item()

    def save(self, checkpoint: Path) -> None:
        states = [part.state_dict() for part in self.saved_parts]
        with replacing(checkpoint) as temporary:
            torch.save((self.step, torch.get_rng_state(), states), temporary)

    def restore(self, checkpoint: Path) -> None:
        self.step, random_state, states = torch.load(checkpoint, map_location="cpu")
        torch.set_rng_state(random_state)
        for part, state in zip(self.saved_parts, states, strict=True):
            part.load_state_dict(state)

    def run(self, checkpoint: Path) -> None:
        if checkpoint.exists():
            self.restore(checkpoint)
            print(f"Going on from the checkpoint at step {self.step}", file=sys.stderr)
        interval = min(MOST_STEPS_BETWEEN_CHECKPOINTS, 1 + self.steps // 10)
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        console = Console(stderr=True)
        with Progress(*columns, console=console, disable=not sys.stderr.isatty()) as bar:
            task = bar.add_task("Training", total=self.steps, completed=self.step)
            for batch in DeviceIterator(self.loader, self.device):
                assert batch.tgt is not None
                loss = self.learn_from(batch.src, batch.tgt)
                bar.update(task, advance=1, description=f"Training, loss {loss:.2f}")
                if self.step == self.steps:
                    return
                if self.step % interval == 0:
                    self.save(checkpoint)
        raise TranslatorError(f"no pair has at most {MOST_TOKENS} tokens on both sides")


def train(corpus: Corpus, codec: Codec, steps: int, checkpoint: Path, weights: Path) -> str:
    """Write the trained weights, and give the name of the device that trained them."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        loader = Loader(
            prepare(corpus, codec.vocabs, folder, transforms=[codec.tokenizer]),
            codec.vocabs,
            max_tokens=RECIPES[codec.unit].batch_tokens,
            window=RECIPES[codec.unit].window,
            src_max_length=MOST_TOKENS,
            tgt_max_length=MOST_TOKENS,
            epochs=None,
        )
        trainer = Trainer(codec, loader, steps)
        trainer.run(checkpoint)
    # Through an open file, or the archive would hold the path's name.
    with weights.open("wb") as file:
        torch.save(trainer.model.cpu().state_dict(), file)
    return trainer.device.type

"""The training loop. It goes on from its last checkpoint as if it had never stopped."""

import json
import math
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import rich.console
import rich.progress
import torch
from pydantic import BaseModel
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel

from nmt_inputters import Batch
from nmt_inputters.torch import DeviceIterator
from translator._errors import TranslatorError
from translator._files import replacing
from translator._models.model import load_model, save_model
from translator._search.eager import translate_eagerly
from translator._training.batches import loader_for
from translator._training.corpora import pairs_in
from translator._training.loss import backpropagate
from translator._training.optimizers import make_optimizers
from translator._training.progress import Progress
from translator._training.recipes import Limits, Recipe
from translator._training.validation import describe, scores_of

CHECKPOINT, HISTORY = "checkpoint.pt", "history.json"
MOST_STEPS_BETWEEN_CHECKPOINTS, MOST_SECONDS_BETWEEN_CHECKPOINTS = 100, 60
# A large model's checkpoints come less often, so that they take no more than this of the time.
CHECKPOINT_SHARE = 0.03
# With fewer lines, the best score would be luck, and the last weights are kept.
FEWEST_LINES_TO_CHOOSE_BY = 20


class Job(BaseModel):
    """All that a training process is told."""

    start: Path
    # Prepared corpora, with their weights in the mix.
    corpora: dict[Path, float]
    validation_text: Path
    validation_ids: Path
    recipe: Recipe
    limits: Limits
    seed: int
    # Whether the starting weights have been trained, so that they may stay the best.
    is_trained: bool
    checkpoints: Path
    out: Path


class Trainer:
    def __init__(self, job: Job, rank: int = 0, world_size: int = 1) -> None:
        self.job, self.rank, self.world_size = job, rank, world_size
        self.device = torch.device(f"cuda:{rank}" if torch.cuda.is_available() else "cpu")
        self.precision = job.recipe.precision
        if self.precision == "auto":
            on_gpu = self.device.type == "cuda" and torch.cuda.is_bf16_supported(False)
            self.precision = "bfloat16" if on_gpu else "float32"
        self.model = load_model(job.start, job.recipe.dropout)
        self.network = self.model.network.to(self.device).train()
        self.optimizers = make_optimizers(self.network, job.recipe)
        self.sizes = job.recipe.batch_tokens, job.recipe.max_tokens
        self.loader = loader_for(
            job.corpora,
            *self.sizes,
            window=job.recipe.window,
            seed=job.seed,
            epochs=None,
            rank=rank,
            world_size=world_size,
        )
        self.held_out = list(pairs_in(job.validation_text))
        self.progress, self.best_weights = Progress(), dict[str, Tensor]()
        self.saved_parts: list[Any] = [self.network, self.loader, *self.optimizers]
        self.saved_at, self.seconds_to_save = time.monotonic(), 0.0
        self.console = rich.console.Console(stderr=True, quiet=rank > 0, highlight=False)

    def states_and_targets(self, network: Any, batch: Batch[Tensor]) -> tuple[Tensor, Tensor]:
        """For each real target token, the decoder's state before it."""
        assert batch.tgt is not None and batch.tgt_lengths is not None
        src_real, tgt_real = (
            torch.arange(ids.shape[1], device=self.device) < lengths.to(self.device)[:, None]
            for ids, lengths in ((batch.src, batch.src_lengths), (batch.tgt, batch.tgt_lengths))
        )
        predicted = tgt_real[:, 1:]
        states = network(batch.src, src_real, batch.tgt[:, :-1])
        return states[predicted], batch.tgt[:, 1:][predicted]

    def learn_from(self, network: Any, batch: Batch[Tensor]) -> float:
        job, output = self.job, self.network.output.weight
        # Dropout depends on the step alone, so a checkpoint needs no generator's state.
        torch.manual_seed(hash((job.seed, self.progress.step, self.rank)))
        with torch.autocast(self.device.type, torch.bfloat16, self.precision == "bfloat16"):
            states, targets = self.states_and_targets(network, batch)
            bias, smoothing = self.network.output_bias, job.recipe.label_smoothing
            loss = backpropagate(states, output, bias, targets, smoothing)
        if not job.recipe.matrix_rate:
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        factor = self.progress.rate_factor(job.limits, job.recipe)
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * factor
            optimizer.step()
            optimizer.zero_grad()
        return loss.item()

    def validation_losses(self) -> Iterator[Tensor]:
        loader = loader_for({self.job.validation_ids: 1}, *self.sizes)
        for batch in DeviceIterator(loader, self.device):
            states, targets = self.states_and_targets(self.network, batch)
            logits = self.network.logits(states)
            yield torch.nn.functional.cross_entropy(logits, targets, reduction="none")

    @torch.no_grad()
    def scores(self) -> dict[str, float]:
        self.network.eval()
        sources = list(dict(self.held_out))
        outputs = dict(zip(sources, translate_eagerly(self.model, sources, 1), strict=True))
        scores = scores_of(self.held_out, outputs, self.model.codec.settings.has_sentences)
        if losses := list(self.validation_losses()):
            scores["validation_loss"] = torch.cat(losses).mean().item()
        self.network.train()
        return scores

    def validate(self) -> None:
        progress = self.progress
        point = {"step": progress.step, "fraction": progress.fraction(self.job.limits)}
        point |= self.from_first_rank(self.scores() if self.rank == 0 else None)
        progress.validations.append(point)
        self.console.print(describe(point))
        can_choose = len(dict(self.held_out)) >= FEWEST_LINES_TO_CHOOSE_BY
        if self.rank == 0 and can_choose and progress.best() is point:
            named = self.network.named_parameters()
            self.best_weights = {name: x.detach().to("cpu", copy=True) for name, x in named}

    def from_first_rank(self, value: Any) -> Any:
        """The ranks must agree on whatever decides the rate, a validation or the end."""
        holder = [value]
        if self.world_size > 1:
            distributed.broadcast_object_list(holder, 0)
        return holder[0]

    def save_if_due(self) -> None:
        steps, started = self.job.limits.steps or sys.maxsize, time.monotonic()
        interval = min(MOST_STEPS_BETWEEN_CHECKPOINTS, 1 + steps // 10)
        unsaved = started - self.saved_at
        due = self.progress.step % interval == 0 or unsaved > MOST_SECONDS_BETWEEN_CHECKPOINTS
        if self.rank == 0 and due and self.seconds_to_save < CHECKPOINT_SHARE * unsaved:
            states = [part.state_dict() for part in self.saved_parts]
            with replacing(self.job.checkpoints / CHECKPOINT) as temporary:
                torch.save((vars(self.progress), self.best_weights, states), temporary)
            self.saved_at = time.monotonic()
            self.seconds_to_save = self.saved_at - started

    def restore(self) -> None:
        checkpoint = self.job.checkpoints / CHECKPOINT
        if checkpoint.exists():
            progress, self.best_weights, states = torch.load(checkpoint, map_location="cpu")
            self.progress = Progress(**progress)
            for part, state in zip(self.saved_parts, states, strict=True):
                part.load_state_dict(state)
            self.console.print(f"Going on from the checkpoint at step {self.progress.step}")

    def steps(self) -> Iterator[float]:
        """Train to the end, and give each step's loss."""
        job, progress, network = self.job, self.progress, self.network
        parallel = DistributedDataParallel(network) if self.world_size > 1 else network
        started = time.monotonic() - progress.seconds
        if job.is_trained and not progress.step:
            self.validate()
        for batch in DeviceIterator(self.loader, self.device):
            loss = self.learn_from(parallel, batch)
            loss, progress.seconds = self.from_first_rank((loss, time.monotonic() - started))
            progress.step += 1
            if not math.isfinite(loss):
                raise TranslatorError(
                    f"the loss is {loss} at step {progress.step}: lower the rates"
                )
            progress.losses.append(loss)
            yield loss
            if progress.validation_is_due(job.limits, job.recipe):
                self.validate()
            if progress.reason_to_stop(job.limits):
                return
            self.save_if_due()

    def run(self) -> None:
        self.restore()
        shown = self.rank == 0 and sys.stderr.isatty()
        with rich.progress.Progress(console=self.console, disable=not shown) as bar:
            task = bar.add_task("Training", total=1)
            for loss in self.steps():
                description = f"Step {self.progress.step}, loss {loss:.2f}"
                done = self.progress.fraction(self.job.limits)
                bar.update(task, completed=done, description=description)
        if self.rank == 0:
            self.write_results()

    def write_results(self) -> None:
        progress = self.progress
        self.network.load_state_dict(self.best_weights, strict=False)
        save_model(self.model, self.job.out)
        history = {
            "steps": progress.step,
            "best_step": progress.best()["step"] if self.best_weights else progress.step,
            "stopped_by": progress.reason_to_stop(self.job.limits),
            "device": self.device.type,
            "precision": self.precision,
            "loss": progress.loss_curve(),
            "validations": progress.validations,
        }
        (self.job.out / HISTORY).write_text(json.dumps(history), encoding="utf-8")

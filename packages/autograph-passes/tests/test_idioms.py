"""Loops as public code writes them, exported unedited and run in onnxruntime."""

import math

import pytest

pytest.importorskip("torch")

import torch
from comparing import assert_equal
from exporting import DYNAMIC, operators, runner
from torch import nn
from torch.nn import functional

from autograph_passes import convert

slow = pytest.mark.slow


class CroppedSampler(nn.Module):
    """nanoGPT's loop. With `top_k=1` the draw is certain."""

    def __init__(self):
        super().__init__()
        self.block_size = 5
        self.tokens, self.places = nn.Embedding(9, 8), nn.Embedding(5, 8)
        self.mix, self.head = nn.Linear(8, 24), nn.Linear(8, 9)

    def logits(self, idx):
        b, t = idx.size()
        assert t <= self.block_size, f"{t} tokens do not fit"
        x = self.tokens(idx) + self.places(torch.arange(0, t, dtype=torch.long))
        q, k, v = (y.view(b, t, 2, 4).transpose(1, 2) for y in self.mix(x).split(8, dim=2))
        y = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.head((x + y.transpose(1, 2).contiguous().view(b, t, 8))[:, [-1], :])

    @torch.no_grad()
    def forward(self, idx, max_new_tokens, temperature=0.8, top_k=1):
        for _ in range(max_new_tokens):
            cropped = idx if idx.size(1) <= self.block_size else idx[:, -self.block_size :]
            logits = self.logits(cropped)[:, -1, :] / temperature
            if top_k is not None:
                best, _ = torch.topk(logits, min(top_k, logits.size(-1)))
                logits[logits < best[:, [-1]]] = -float("Inf")
            drawn = torch.multinomial(functional.softmax(logits, dim=-1), num_samples=1)
            idx = torch.cat((idx, drawn), dim=1)
        return idx

    axes = {0: DYNAMIC, 1: DYNAMIC}, None

    def inputs(self):
        shapes = [(2, 3, 4), (1, 1, 7), (3, 8, 2), (1, 5, 0)]
        return [(torch.randint(9, (b, t)), torch.tensor(n)) for b, t, n in shapes]


class TransformerGreedy(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(6, 8), nn.Linear(8, 6)
        self.transformer = nn.Transformer(8, 2, 1, 1, 8)

    def forward(self, src):
        memory = self.transformer.encoder(self.embed(src))
        ys = torch.ones(1, 1).fill_(2).type(torch.long)
        for _ in range(7):
            mask = nn.Transformer.generate_square_subsequent_mask(ys.size(0)).type(torch.bool)
            out = self.transformer.decoder(self.embed(ys), memory * 4, mask).transpose(0, 1)
            _, word = torch.max(self.head(out[:, -1]), dim=1)
            word = word.item()
            ys = torch.cat([ys, torch.ones(1, 1).type_as(src.data).fill_(word)], dim=0)
            if word == 1:
                break
        return ys

    axes = ({0: DYNAMIC},)

    def inputs(self):
        return [(torch.randint(6, (length, 1)),) for length in (3, 1, 1, 1, 2, 2, 5, 9)]


class CtcGreedy(nn.Module):
    def forward(self, emission):
        labels, previous = [], None
        for best in emission.argmax(-1):
            label = best.item()
            if label != 0 and (previous is None or label != previous):
                labels.append(label)
            previous = label
        every = [i for i in emission.argmax(-1).tolist() if i != 0]
        return torch.tensor(labels, dtype=torch.long), torch.tensor(len(every))

    axes = ({0: DYNAMIC},)

    def inputs(self):
        return [*((torch.randn(length, 3),) for length in (6, 1, 14)), (torch.eye(3)[[0, 0]],)]


class TransducerGreedy(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.predictor, self.joint = (
            nn.Embedding(4, 3),
            nn.LSTMCell(3, 3),
            nn.Linear(3, 4),
        )

    def forward(self, frames):
        hypothesis, state = [0], None
        for t in range(frames.size(0)):
            emitted = 0
            while emitted < 2:
                output = self.predictor(self.embed(torch.tensor([hypothesis[-1]])), state)
                token = self.joint(torch.tanh(frames[t] + 3 * output[0])).argmax().item()
                if token == 0:
                    break
                hypothesis.append(token)
                state = output
                emitted += 1
        return torch.tensor(hypothesis[1:], dtype=torch.long)

    axes = ({0: DYNAMIC},)

    def inputs(self):
        return [(torch.randn(length, 3) * 2,) for length in (5, 1, 1, 9, 3)]


class SpeechDecoder(nn.Module):
    """As Tacotron 2 infers."""

    def __init__(self):
        super().__init__()
        self.cell, self.project, self.limit = nn.GRUCell(6, 3), nn.Linear(3, 3), 12

    def decode(self, frame):
        weights = (self.memory @ self.hidden[:, :, None]).softmax(1)
        self.hidden = self.cell(torch.cat([frame, (weights * self.memory).sum(1)], -1), self.hidden)
        self.attended += weights[:, :, 0]
        return self.project(self.hidden), self.attended.min() * 9 - 6, weights[:, :, 0]

    def forward(self, memory):
        self.memory, self.hidden = memory, memory.new_zeros(1, 3)
        self.attended = memory.new_zeros(1, memory.size(1))
        frame = memory.new_zeros(1, 3)
        frames, gates, alignments = [], [], []
        while True:
            frame, gate, alignment = self.decode(frame)
            frames += [frame.squeeze(1)]
            gates += [gate]
            alignments += [alignment]
            if torch.sigmoid(gate.data) > 0.5:
                break
            if len(frames) == self.limit:
                print("Warning! Reached max decoder steps")
                break
        del self.memory, self.hidden, self.attended
        return torch.stack(frames).transpose(0, 1), torch.stack(gates), torch.cat(alignments)

    axes = ({1: DYNAMIC},)

    def inputs(self):
        return [(torch.randn(1, length, 3),) for length in (4, 1, 2, 30)]


class Suppression(nn.Module):
    def forward(self, boxes, scores):
        x1, y1, x2, y2 = boxes.unbind(1)
        areas, order, keep = (x2 - x1) * (y2 - y1), scores.argsort(descending=True), []
        while order.numel() > 0:
            i = order[0]
            keep.append(i)
            if order.numel() == 1:
                break
            rest = order[1:]
            width = (torch.min(x2[i], x2[rest]) - torch.max(x1[i], x1[rest])).clamp(min=0)
            height = (torch.min(y2[i], y2[rest]) - torch.max(y1[i], y1[rest])).clamp(min=0)
            overlap = width * height / (areas[i] + areas[rest] - width * height)
            order = order[torch.where(overlap <= 0.3)[0] + 1]
        return torch.stack(keep), boxes[[i.item() for i in keep]]

    axes = {0: DYNAMIC}, {0: DYNAMIC}

    def inputs(self):
        corners = [torch.rand(count, 2) for count in (6, 1, 2, 25)]
        return [(torch.cat([each, each + 0.5], 1), torch.rand(len(each))) for each in corners]


class ShrinkingBeam(nn.Module):
    """Finished hypotheses leave the beam, as in the image-captioning tutorials."""

    def __init__(self):
        super().__init__()
        self.embed, self.cell, self.head = nn.Embedding(5, 4), nn.GRUCell(4, 4), nn.Linear(4, 5)

    def forward(self, context):
        hidden, seqs, scores = context[None], torch.zeros(1, 1, dtype=torch.long), torch.zeros(1)
        k, step, finished, finished_scores = 3, 1, [], []
        while True:
            hidden = self.cell(self.embed(seqs[:, -1]), hidden)
            totals = scores[:, None] + (self.head(hidden) * 3).log_softmax(-1)
            scores, best = totals.view(-1).topk(k)
            parents, words = best // 5, best % 5
            seqs = torch.cat([seqs[parents], words.unsqueeze(1)], 1)
            ended = (words == 1) | (step == 6)
            for row in ended.nonzero()[:, 0]:
                finished.append(seqs[row])
                finished_scores.append(scores[row] / step)
            seqs, scores, hidden = seqs[~ended], scores[~ended], hidden[parents][~ended]
            k = seqs.size(0)
            if k == 0:
                break
            step += 1
        return finished[torch.stack(finished_scores).argmax()], torch.cat(finished)

    axes = (None,)

    def inputs(self):
        return [(torch.randn(4) * 3,) for _ in range(8)]


class AdaptiveSolver(nn.Module):
    """Heun's method, with Euler's for the error."""

    def slope(self, t, y):
        return torch.stack([y[1], -y[0]]) * (1 + math.sin(t) / 4)

    def forward(self, y, end):
        t, h, attempts, times, states = 0.0, 0.5, 0, [0.0], [y]
        while t < end - 1e-4:
            attempts += 1
            if attempts > 500:
                raise RuntimeError("the step size has collapsed")
            h = min(h, end.item() - t)
            first = self.slope(t, y)
            second = self.slope(t + h, y + h * first)
            error = (h / 2 * (second - first)).abs().max().item()
            if error <= 0.05:
                t, y = t + h, y + h / 2 * (first + second)
                times.append(t)
                states.append(y)
            h *= min(2.0, max(0.2, 0.9 * math.sqrt(0.05 / (error + 1e-9))))
        return torch.tensor(times), torch.stack(states)

    axes = None, None

    def inputs(self):
        return [
            (torch.randn(2) * scale, torch.tensor(end))
            for scale, end in [(1, 2.0), (5, 1.0), (1, 0.0)]
        ]


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.head = nn.GRUCell(2, 2), nn.Linear(2, 1)

    def forward(self, x):
        state, outputs = None, []
        for step in x.unbind(1):
            state = self.cell(step, state)
            outputs.append(state[:, None])
        chunks = [chunk.flip(1) for chunk in x.split(2, dim=1)]
        return self.head(state), torch.cat(outputs, 1), torch.cat(chunks, dim=1), outputs

    axes = ({0: DYNAMIC, 1: DYNAMIC},)

    def inputs(self):
        return [(torch.randn(b, t, 2),) for b, t in [(3, 5), (1, 1), (2, 8)]]


IDIOMS = [SpeechDecoder, Suppression]
SLOW = [
    CtcGreedy,
    CroppedSampler,
    TransformerGreedy,
    TransducerGreedy,
    ShrinkingBeam,
    AdaptiveSolver,
    Recurrent,
]


@pytest.mark.parametrize("idiom", [*IDIOMS, *(pytest.param(each, marks=slow) for each in SLOW)])
def test_equals_eager_in_onnxruntime(idiom):
    torch.manual_seed(0)
    model = idiom().eval()
    inputs = model.inputs()
    program = torch.onnx.export(convert(model), inputs[0], dynamic_shapes=idiom.axes, verbose=False)
    assert "Loop" in operators(program.model_proto.graph)
    run, shapes = runner(program.model_proto), set()
    for args in inputs:
        with torch.no_grad():
            expected = model(*args)
        results = expected if isinstance(expected, tuple) else [expected]
        # A list of traced length is returned stacked.
        results = [torch.stack(each) if isinstance(each, list) else each for each in results]
        assert_equal(run(*args), results, args, tolerance=1e-4)
        shapes.add(tuple(each.shape for each in results))
    assert len(shapes) > 1

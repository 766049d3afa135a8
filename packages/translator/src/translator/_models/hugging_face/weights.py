"""One converter for each family: its architecture, and our name for each of its tensors."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from translator._errors import TranslatorError
from translator._models.architecture import Activation, Architecture, StackShape
from translator._models.model import network_with
from translator._models.transformer import Transformer

ACTIVATIONS: dict[str, Activation] = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "silu": "silu",
    "swish": "silu",
}
# T5 has no table of positions to run out of. It was trained on at most 512.
T5_MAX_POSITIONS = 4096

# Our name for a part, and the module or tensor that it is in transformers.
Parts = Iterator[tuple[str, Any]]


def activation(name: str) -> Activation:
    if name not in ACTIVATIONS:
        raise TranslatorError(f"its activation {name!r} is not one of {', '.join(ACTIVATIONS)}")
    return ACTIVATIONS[name]


def attention_parts(name: str, norm: nn.Module, *projections: nn.Module) -> Parts:
    yield f"{name}.norm", norm
    for part, projection in zip(("query", "key", "value", "output"), projections, strict=True):
        yield f"{name}.block.{part}", projection


class Converter:
    def __init__(self, model: Any) -> None:
        self.model, self.config = model, model.config
        self.stacks = {"encoder": model.get_encoder(), "decoder": model.get_decoder()}

    def architecture(self, **common: Any) -> Architecture:
        raise NotImplementedError

    def stack_parts(self, stack: Any) -> Parts:
        raise NotImplementedError

    def convert(self) -> Transformer:
        weights: dict[str, Tensor] = {"output.weight": self.model.lm_head.weight}
        for side, stack in self.stacks.items():
            weights[f"{side}.embedding.weight"] = stack.embed_tokens.weight
            for name, part in self.stack_parts(stack):
                if isinstance(part, Tensor):
                    weights[f"{side}.{name}"] = part
                else:
                    weights |= part.state_dict(prefix=f"{side}.{name}.")
        bias = getattr(self.model, "final_logits_bias", torch.zeros(1))
        if bias.any():
            weights["output_bias"] = bias.flatten()
        # Configurations do not always say truly what is tied.
        embedding = weights["decoder.embedding.weight"]
        architecture = self.architecture(
            width=self.config.d_model,
            share_embeddings=torch.equal(embedding, weights["encoder.embedding.weight"]),
            tie_output=torch.equal(embedding, weights["output.weight"]),
            output_bias="output_bias" in weights,
        )
        return network_with(architecture, {name: x.detach() for name, x in weights.items()})


class T5(Converter):
    def architecture(self, **common: Any) -> Architecture:
        config = self.config
        shapes: dict[str, Any] = {
            side: StackShape(
                vocab_size=len(stack.embed_tokens.weight),
                layers=len(stack.block),
                heads=config.num_heads,
                head_width=config.d_kv,
                hidden=config.d_ff,
            )
            for side, stack in self.stacks.items()
        }
        scaled = getattr(config, "scale_decoder_outputs", False)
        return Architecture(
            **common,
            **shapes,
            max_positions=T5_MAX_POSITIONS,
            positions="relative",
            distance_buckets=config.relative_attention_num_buckets,
            max_distance=config.relative_attention_max_distance,
            activation=activation(config.dense_act_fn),
            gated=config.is_gated_act,
            norm="rms",
            norm_eps=config.layer_norm_epsilon,
            scale_attention=False,
            output_scale=config.d_model**-0.5 if scaled else 1.0,
        )

    def stack_parts(self, stack: Any) -> Parts:
        yield "distance_bias", stack.block[0].layer[0].SelfAttention.relative_attention_bias
        yield "norm", stack.final_layer_norm
        for number, block in enumerate(stack.block):
            *attentions, feed_forward = block.layer
            for kind, layer in zip(("self", "cross"), attentions, strict=False):
                its = layer.SelfAttention if kind == "self" else layer.EncDecAttention
                name = f"layers.{number}.{kind}_attention"
                yield from attention_parts(name, layer.layer_norm, its.q, its.k, its.v, its.o)
            name, dense = f"layers.{number}.feed_forward", feed_forward.DenseReluDense
            yield f"{name}.norm", feed_forward.layer_norm
            yield f"{name}.block.input", dense.wi_0 if self.config.is_gated_act else dense.wi
            yield f"{name}.block.output", dense.wo
            if self.config.is_gated_act:
                yield f"{name}.block.gate", dense.wi_1


class Marian(Converter):
    """The families after it differ only in their positions and in where they normalise."""

    pre_norm = False
    learned_positions = False

    def positions(self, module: Any) -> Tensor:
        table: Tensor = module.weight
        return table

    def architecture(self, **common: Any) -> Architecture:
        config = self.config
        shapes: dict[str, Any] = {
            side: StackShape(
                vocab_size=len(stack.embed_tokens.weight),
                layers=len(stack.layers),
                heads=stack.layers[0].self_attn.num_heads,
                head_width=stack.layers[0].self_attn.head_dim,
                hidden=stack.layers[0].fc1.out_features,
            )
            for side, stack in self.stacks.items()
        }
        return Architecture(
            **common,
            **shapes,
            max_positions=config.max_position_embeddings,
            positions="learned" if self.learned_positions else "fixed",
            activation=activation(config.activation_function),
            pre_norm=self.pre_norm,
            embedding_norm=hasattr(self.stacks["encoder"], "layernorm_embedding"),
            bias=True,
            embedding_scale=config.d_model**0.5 if config.scale_embedding else 1.0,
        )

    def stack_parts(self, stack: Any) -> Parts:
        table = self.positions(stack.embed_positions)
        yield "positions", table[: self.config.max_position_embeddings]
        if self.pre_norm:
            yield "norm", stack.layer_norm
        if hasattr(stack, "layernorm_embedding"):
            yield "embedding_norm", stack.layernorm_embedding
        for number, layer in enumerate(stack.layers):
            for ours, theirs in (("self", "self_attn"), ("cross", "encoder_attn")):
                if its := getattr(layer, theirs, None):
                    yield from attention_parts(
                        f"layers.{number}.{ours}_attention",
                        getattr(layer, f"{theirs}_layer_norm"),
                        *(its.q_proj, its.k_proj, its.v_proj, its.out_proj),
                    )
            yield f"layers.{number}.feed_forward.norm", layer.final_layer_norm
            yield f"layers.{number}.feed_forward.block.input", layer.fc1
            yield f"layers.{number}.feed_forward.block.output", layer.fc2


class M2M100(Marian):
    pre_norm = True

    def positions(self, module: Any) -> Tensor:
        table: Tensor = module.weights[module.padding_idx + 1 :]
        return table


class MBart(Marian):
    pre_norm = True
    learned_positions = True

    def positions(self, module: Any) -> Tensor:
        table: Tensor = module.weight[module.offset :]
        return table


CONVERTERS: dict[str, type[Converter]] = {
    "marian": Marian,
    "m2m_100": M2M100,
    "mbart": MBart,
    "t5": T5,
    "mt5": T5,
}

"""Muon (Jordan and others, 2024) for the layers' matrices, and AdamW for the rest."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from translator._training.recipes import Recipe

# Beside Muon: embeddings and norms suffer from the decay that suits the matrices.
OTHERS_DECAY = 0.01


def orthogonalize(stack: Tensor) -> Tensor:
    """Push each matrix's singular values towards 1 by Newton-Schulz steps."""
    if stack.shape[1] > stack.shape[2]:
        return orthogonalize(stack.mT).mT
    x: Tensor = stack / (stack.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Muon(torch.optim.Optimizer):
    """In float32: `torch.optim.Muon` works in bfloat16, which most CPUs only emulate."""

    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay, "momentum": 0.95})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            # Matrices of one shape go together: each is too small to keep the cores busy.
            for rows, columns in {matrix.shape for matrix in group["params"]}:
                alike = [matrix for matrix in group["params"] if matrix.shape == (rows, columns)]
                gradients = torch.stack([matrix.grad for matrix in alike])
                state = self.state[alike[0]]
                if not state:
                    state["average"] = torch.zeros_like(gradients)
                average = state["average"].lerp_(gradients, 1 - group["momentum"])
                directions = orthogonalize(gradients.lerp_(average, group["momentum"]))
                for matrix, direction in zip(alike, directions, strict=True):
                    matrix.mul_(1 - group["lr"] * group["weight_decay"])
                    matrix.sub_(direction, alpha=group["lr"] * max(1, rows / columns) ** 0.5)


def make_optimizers(model: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    linears = [module for module in model.modules() if isinstance(module, nn.Linear)]
    matrices = {linear.weight: None for linear in linears if recipe.matrix_rate}
    others = [p for p in model.parameters() if p.requires_grad and p not in matrices]
    decay = OTHERS_DECAY if matrices else recipe.weight_decay
    adam = torch.optim.AdamW(
        others, recipe.learning_rate, (0.9, 0.98), weight_decay=decay, fused=True
    )
    return [adam, Muon(matrices, recipe.matrix_rate, recipe.weight_decay)] if matrices else [adam]

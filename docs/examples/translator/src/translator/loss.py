"""Label-smoothed cross-entropy that never holds the logits of a whole batch."""

import torch
from torch import Tensor

# Few enough that their logits stay in the processor's cache.
ROWS_AT_ONCE = 128


def backpropagate(states: Tensor, embedding: Tensor, targets: Tensor, smoothing: float) -> Tensor:
    """Accumulate the gradients of `cross_entropy(states @ embedding.T, targets, ...)`.

    Gives the targets' mean negative log-likelihood, without the smoothing.
    """
    rows = ROWS_AT_ONCE if states.device.type == "cpu" else len(states)
    state_grads, embedding_grad, likelihoods = [], torch.zeros_like(embedding), []
    with torch.no_grad():
        for state, target in zip(
            torch.split(states, rows), torch.split(targets, rows), strict=True
        ):
            error = (state @ embedding.T).softmax(1)
            at_target = (torch.arange(len(target), device=target.device), target)
            likelihoods.append(error[at_target])
            error -= smoothing / len(embedding)
            error[at_target] -= 1 - smoothing
            state_grads.append(error @ embedding)
            embedding_grad.addmm_(error.T, state)
    grads = [torch.cat(state_grads) / len(targets), embedding_grad / len(targets)]
    torch.autograd.backward([states, embedding], grads)
    return -torch.cat(likelihoods).log().mean()

"""Label-smoothed cross-entropy, with its gradients."""

import torch
from torch import Tensor
from torch.nn import functional as F

# On a CPU: few enough that their logits stay in its cache.
ROWS_AT_ONCE = 128


def backpropagate(
    states: Tensor, weight: Tensor, bias: Tensor | None, targets: Tensor, smoothing: float
) -> Tensor:
    """Accumulate the gradients of `cross_entropy(linear(states, weight, bias), targets, ...)`.

    It never holds the logits of a whole batch, and follows `torch.autocast`. Gives the targets'
    mean negative log-likelihood, without the smoothing.
    """
    device = states.device.type
    rows = ROWS_AT_ONCE if device == "cpu" else 32 * ROWS_AT_ONCE
    state_grads, weight_grad, likelihoods = [], torch.zeros_like(weight), []
    with torch.no_grad():
        for state, target in zip(states.split(rows), targets.split(rows), strict=True):  # type: ignore[no-untyped-call]
            error = F.linear(state, weight, bias).softmax(1, dtype=torch.float32)
            at_target = (torch.arange(len(target), device=target.device), target)
            likelihoods.append(error[at_target])
            error -= smoothing / len(weight)
            error[at_target] -= 1 - smoothing
            state_grads.append((error @ weight).to(states.dtype))
            if torch.is_autocast_enabled(device):
                weight_grad += error.T @ state
            else:
                weight_grad.addmm_(error.T, state)
    with torch.autocast(device, enabled=False):
        grads = [torch.cat(state_grads) / len(targets), weight_grad.div_(len(targets))]
        torch.autograd.backward([states, weight], grads)
    return -torch.cat(likelihoods).clamp(min=torch.finfo().tiny).log().mean()

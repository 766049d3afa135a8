"""How far a run has come, and what that means for its rate, its validations and its end."""

from dataclasses import dataclass, field
from statistics import fmean

from translator._training.recipes import Limits, Recipe
from translator._training.validation import merit

MOST_STEPS_BETWEEN_VALIDATIONS = 5000
POINTS_OF_LOSS_CURVE = 200


@dataclass
class Progress:
    """The part of a checkpoint that is plain numbers."""

    step: int = 0
    seconds: float = 0.0
    losses: list[float] = field(default_factory=list)
    # Each has its `step`, the `fraction` of the run that was then done, and the scores.
    validations: list[dict[str, float]] = field(default_factory=list)

    def fraction(self, limits: Limits) -> float:
        by_steps = self.step / limits.steps if limits.steps else 0.0
        return max(by_steps, self.seconds / (60 * limits.minutes) if limits.minutes else 0.0)

    def rate_factor(self, limits: Limits, recipe: Recipe) -> float:
        """It rises from 0 to 1 in the warm-up, and then falls back in a straight line."""
        done = self.fraction(limits)
        after_this_step = done * (1 + 1 / self.step) if self.step else 1 / (limits.steps or 1000)
        return min(after_this_step / recipe.warm_up, (1 - done) / (1 - recipe.warm_up), 1)

    def validation_is_due(self, limits: Limits, recipe: Recipe) -> bool:
        last = self.validations[-1] if self.validations else {"step": 0, "fraction": 0}
        then, now = (
            int(fraction * recipe.validations + 1e-9)
            for fraction in (last["fraction"], self.fraction(limits))
        )
        return now > then or self.step - last["step"] >= MOST_STEPS_BETWEEN_VALIDATIONS

    def best(self) -> dict[str, float]:
        return max(reversed(self.validations), key=merit)

    def reason_to_stop(self, limits: Limits) -> str | None:
        """The name of the limit that has been reached."""
        if self.step and self.fraction(limits) >= 1:
            return "steps" if self.step == limits.steps else "minutes"
        if limits.patience and self.validations:
            best = max(self.validations, key=merit)
            if len(self.validations) - 1 - self.validations.index(best) >= limits.patience:
                return "patience"
        return None

    def loss_curve(self) -> list[tuple[int, float]]:
        span = -(-len(self.losses) // POINTS_OF_LOSS_CURVE)
        return [
            (min(start + span, self.step), fmean(self.losses[start : start + span]))
            for start in range(0, self.step, span)
        ]

"""The hyperparameters of gradient training."""

from dataclasses import dataclass, replace

from alloop.settings import TrainingSettings


@dataclass(frozen=True)
class Recipe:
    epochs: int  # at most, with the warm-up
    batch_size: int
    feature_rate: float
    head_rate: float
    warmup_epochs: int = 1  # with the mean weights, and nothing sampled
    warmup_rate: float | None = None  # for all weights; None leaves each component its own
    feature_l2: float = 1e-6
    clip: float = 3.0
    patience: int | None = 3  # epochs without a better validation loss; None needs no validation split
    averaging: float = 0.0  # the epochs that a moving average of the weights looks back over; 0 for none
    kl_weight: float = 0.01  # at 1, the narrow prior outweighs a few hundred labels
    decays: bool = False  # the rates fall in a straight line, to nothing at the last epoch's end
    fewest_steps: int = 0  # a few labels get more epochs, unless the user has set those

    def changed(self, settings: TrainingSettings) -> "Recipe":
        chosen = settings.model_dump(include=set(vars(self)), exclude_none=True)
        return replace(self, **chosen, fewest_steps=0 if settings.epochs else self.fewest_steps)

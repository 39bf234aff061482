"""Tells the user when a model that is weighed with sources has to predict without them."""

from alloop.frames import Keyed, among
from alloop.loop.intake.user_files import UserFile
from alloop.models.base import Model
from alloop.notes.delivery import DeliveryNote
from alloop.store.schema import TrainedModel
from alloop.wording import metric_name


def tell_predicted_alone(
    trained: TrainedModel | None, model: Model, predicted: Keyed, file: UserFile | None
) -> None:
    """Count the `predicted` items that have no suggestion, since the headline score is not theirs."""
    if not (trained and trained.sources):
        return
    from alloop.loop.sources.together import Together  # This loads torch, which `export` does not need.

    if file:
        predicted = predicted[~among(predicted["key"], file.rows.loc[file.blank, "key"])]
    if isinstance(model, Together):
        DeliveryNote.PREDICTED_ALONE.tell_if_any(
            (~model.weighed.suggestions.cover(predicted)).sum(),
            total=len(predicted),
            scores=both_scores(trained),
            of_file=file is not None,
        )


def both_scores(trained: TrainedModel) -> str:
    """Give the model's test score alone and with the sources as a sentence, which is empty if it has none."""
    if not (metric := next(iter(trained.together), None)):
        return ""
    alone, together = trained.alone[metric], trained.together[metric]
    return f"Its test {metric_name(metric)} is {alone:.1%} alone, and {together:.1%} with the suggestions."

"""Trains the entity tagger."""

from alloop.files.offsets import without_overlaps
from alloop.frames import Items
from alloop.models.neural.recipe import fixed_schedule
from alloop.models.neural.word_learner import WordLearner
from alloop.notes.training import TrainingNote
from alloop.tasks.ner.entities import entities_of
from alloop.tasks.ner.model import EntityModel

# Chosen on validation splits: see docs/results-sets.md.
DEFAULT_TRANSFORMER = "distilbert/distilbert-base-uncased"
RECIPE = fixed_schedule(epochs=12, batch_size=16, feature_rate=1e-4, head_rate=3e-3, fewest_steps=100)


class EntityLearner(WordLearner):
    default_encoder, usual_recipe = DEFAULT_TRANSFORMER, RECIPE
    model_class = EntityModel

    def tell_about_labels(self, training: Items) -> None:
        every = [entities_of(value) for value in training["value"]]
        seen = {entity.class_id for entities in every for entity in entities}
        if absent := [name for class_id, name in self.classes.items() if class_id not in seen]:
            TrainingNote.ENTITIES_UNSEEN.tell(names=absent)
        TrainingNote.ENTITIES_OVERLAP.tell_if_any(
            sum(len(without_overlaps(each)) < len(each) for each in every)
        )

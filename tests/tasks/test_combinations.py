"""Settings that do not go together are refused, each at the time when it matters."""

import pytest

from alloop import AlloopError, Project, UsageError
from alloop.settings import Settings
from alloop.tasks import task_class
from tests.support.helpers import configure


@pytest.mark.parametrize(
    ("task", "changes", "message"),
    [
        ("classification", {"model.encoder": "bidaf"}, "'bidaf' is not available"),
        ("classification", {"positive": "a", "model.bayes": "backprop"}, "gets its threshold from ridge"),
        ("pairs", {"positive": "a", "model.head": "dropout"}, "gets its threshold from ridge"),
        ("pairs", {"model.pure": True}, "Classifying two texts samples a transformer only"),
        ("multilabel", {"model.encoder": "cnn"}, "Multi-label classification has no 'cnn'"),
        ("ner", {"model.ngrams": True}, "Entity tagging .* `ngrams` does not apply"),
        ("qa", {"model.encoder": "ngram"}, "'ngram' cannot point at a span"),
        ("qa", {"training.contrastive": True}, "needs classes"),
        (
            "questions",
            {"model.encoder": "ngram", "questions": {"who": "Who?"}},
            "'ngram' cannot point at a span",
        ),
    ],
)
def test_a_task_refuses_settings_that_its_model_cannot_work_with(task, changes, message):
    with pytest.raises(UsageError, match=message):
        task_class(task)(Settings(task=task).changed(changes), {})


def test_a_setting_that_would_do_nothing_stops_training_but_not_predicting(make_project, messages):
    project = make_project(messages[:60].assign(label=messages["label"][:30]), test_size=0)
    project.retrain()
    before = project.predict()
    configure(project, "training", contrastive=True)
    assert Project(project.folder).predict().equals(before)
    with pytest.raises(AlloopError, match="Contrastive tuning is for a transformer's top layers"):
        Project(project.folder).retrain()

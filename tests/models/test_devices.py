"""Every model keeps its tensors on the right device, as a pretended GPU shows."""

import pytest
import torch

from alloop import AlloopError, Predictor, Project
from alloop.acquisition.registry import strategy_for, strategy_names
from alloop.loop.workspace import Workspace
from alloop.store.folder import Folder
from tests.support.campaign import Campaign
from tests.support.helpers import configure
from tests.support.pretend_gpu import pretending


def test_the_pretended_gpu_refuses_what_a_real_one_does():
    with pretending("cuda") as gpu:
        here, there = torch.ones(3), torch.ones(3).to(gpu.device)
        assert (there * torch.tensor(2.0))[torch.tensor([0])].is_cuda and not there.cpu().is_cuda
        for wrong in (
            lambda: here + there,
            there.numpy,
            lambda: here[there > 0],
            lambda: torch.cat([here, there]),
        ):
            with pytest.raises((RuntimeError, TypeError)):
                wrong()


MODELS = [
    ("classification", {"encoder": "tiny", "ngrams": True}),
    ("classification", {"encoder": "tiny", "positive": True}),
    ("classification", {"head": "dropout"}),
    ("classification", {"bayes": "backprop"}),
    ("classification", {"encoder": "cnn"}),
    ("classification", {"encoder": "bilstm"}),
    ("classification", {"encoder": "tiny", "train_layers": 1}),
    ("classification", {"encoder": "tiny", "train_layers": 1, "contrastive": True}),
    ("pairs", {"encoder": "tiny"}),
    ("multilabel", {"encoder": "tiny"}),
    ("ner", {"encoder": "tiny"}),
    ("qa", {"encoder": "tiny"}),
    ("qa", {"encoder": "bidaf"}),
]


@pytest.mark.filterwarnings("ignore:.*CUDA")
@pytest.mark.parametrize(
    ("kind", "task", "model"),
    [*(("cuda", *each) for each in MODELS), *(("mps", *MODELS[n]) for n in (0, 6, 10))],
    ids=str,
)
def test_a_round(kind, task, model, tiny):
    campaign, model = Campaign(task), dict(model)
    project, settings = campaign.project, campaign.project.folder / "alloop.toml"
    campaign.round(30)
    if model.pop("positive", None):
        settings.write_text(f'positive = "{project.export()["label"].mode()[0]}"\n{settings.read_text()}')
    configure(project, "training", epochs=1, contrastive=model.pop("contrastive", False))
    configure(project, "model", **model | ({"encoder": tiny()} if model.get("encoder") == "tiny" else {}))
    configure(project, "acquire", sample=20)
    project.add(campaign.typed.rename(campaign.column).to_frame(), suggestions="known")
    with pretending(kind) as gpu:
        project.retrain()
        for name in strategy_names() if "ngrams" in model or task == "qa" else [None]:
            try:
                name and strategy_for(Workspace(Folder(project.folder)).task, name)
            except AlloopError:
                continue
            assert project.acquire(4, strategy=name, dry_run=True).count == 4
        # New items, since the project leaves out what a pool item taught about itself, and an export cannot.
        rows = campaign.rows[campaign.content][:20] + " Thanks."
        there = project.predict(rows, probabilities=not campaign.task.labels.quotes_text)
        project.export_model("model")
    assert gpu.calls > 100
    assert Predictor("model").predict(rows)["confidence"].tolist() == pytest.approx(
        there["confidence"].tolist(), abs=0.02
    )


def test_the_check_of_a_machine(cli, monkeypatch):
    checked = cli("check", "--device", "cpu", "--json").json
    assert (checked["precision"], checked["agrees"]) == ("int8", True) and 0.98 < checked[
        "least_cosine"
    ] < 0.9999
    monkeypatch.setattr(
        "alloop.models.inference.engines.Int8Engine._run",
        lambda self, batch: [*torch.rand(len(batch.lengths), 384).numpy()],
    )
    assert "do not agree" in cli("check", "--device", "cpu", code=1).stdout
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: False)
    with pytest.raises(AlloopError, match="no Apple GPU"):
        Project(device="mps").check()

"""Every task's items and answers go through a real Label Studio."""

import pytest

from tests.support.campaign import TASK_NAMES, Campaign, offer_more_tasks


@pytest.mark.parametrize("name", TASK_NAMES)
def test_through_label_studio(studio, monkeypatch, name):
    offer_more_tasks(monkeypatch)
    campaign = Campaign(name)
    project, form = campaign.project, campaign.task.form
    campaign.round(30)
    project.retrain()
    project.acquire(12)
    sent, by_key = studio.tasks(project), campaign.rows.reset_index().drop_duplicates("key").set_index("key")
    for task in sent:
        item = by_key.loc[task["data"]["key"]]
        studio.annotate(task, form.to_result(item["value"], item))
    assert any(task["predictions"] for task in sent)
    assert project.pull().new == 12
    assert campaign.labels() == campaign.shaped[list(campaign.labels())].to_dict()

"""What `search` finds can be sent to Label Studio."""


def test_found_items_reach_label_studio(trained, studio):
    found = trained.search("my bill", k=5, send=True)
    assert sorted(task["data"]["text"] for task in studio.tasks(trained)) == sorted(
        i.text for i in found.items
    )

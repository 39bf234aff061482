"""Accuracy on all labels, and 5,000 tasks through the local Label Studio."""

from common import arguments, fresh, new_project, parse, read, run_command


def all_labels(options):
    for name in ("banking77", "trec6"):
        test = options.data / name / "test.parquet"
        result = new_project(
            options, fresh(options, "all"), read(options, name, "train"), test=test
        ).retrain()
        print(f"{name}: accuracy {result.metrics['accuracy']:.1%} from {result.labels:,} labels")


def studio(options):
    from alloop.loop.workspace import Workspace
    from alloop.store.folder import Folder
    from alloop.studio.client import Client, find_server

    train, folder = read(options, "banking77", "train"), fresh(options, "studio")
    project = new_project(options, folder, train.drop(columns="label"), labels=sorted(set(train["label"])))
    seconds, _ = run_command("acquire", "--k", 5000, "-C", folder)
    client, link = Client(find_server()), Workspace(Folder(folder)).state.rounds[0].studio
    print(f"acquire --k 5000: {client.task_count(link):,} tasks in {seconds:.0f} s")

    truth = dict(train[["text", "label"]].to_numpy())
    for task in client.tasks(link, 1):
        choice = {"choices": [truth[task["data"]["text"]]]}
        client.annotate(
            task["id"], [{"from_name": "label", "to_name": "text", "type": "choices", "value": choice}]
        )
    seconds, _ = run_command("retrain", "-C", folder)
    status = project.status()
    print(
        f"retrain: {status.train_labels:,} + {status.test_labels} labels in {seconds:.0f} s, {status.metrics}"
    )
    print(status.verdict)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (all_labels, studio)}
    parser = arguments(__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    options = parse(parser)
    for name in options.parts:
        parts[name](options)

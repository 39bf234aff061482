"""Writes the references from the code, and the tutorial's output from a run. Tests fail if they are stale."""

import re
import shlex
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from typer.testing import CliRunner

from alloop.cli import app
from alloop.settings import settings_text

HERE = Path(__file__).resolve().parent

COMMANDS = """# Commands

Each works on the project in the current folder, or in `-C DIR`. Paths are relative to the current folder.
`--json` prints one JSON document on stdout, which is `{"error": "..."}` on a failure. Progress goes to
stderr. The exit code is 0 on success, 2 for a wrong call, 130 after Ctrl-C, and 1 for any other failure.
A command that runs a model also takes [`--device` and `--threads`](scale.md#hardware).
"""

EVERYWHERE = {"-C", "--json", "-h,", "--device", "--threads"}

SETTINGS = """# Settings

`alloop init` writes this `alloop.toml`. Every setting may be left out, and the file is checked on each load.
Secrets never go in it.

```toml
{}```

| Environment variable | Meaning |
|---|---|
| `LABEL_STUDIO_URL`, `LABEL_STUDIO_API_KEY` | A [Label Studio](label-studio.md) of your own |
| `OPENAI_BASE_URL`, `OPENAI_API_KEY` | The server of [a language model](language-models.md) |
| `ALLOOP_HOME` | Where the local Label Studio keeps its data, if not in the user's data folder |
"""


def tutorial():
    """As it is written, with the output that its commands give in the current folder."""

    def run(block):
        lines = []
        for command in re.findall(r"^\$ (.*)", block[1], re.MULTILINE):
            if "pull" in command:  # where the reader types
                batch = pd.read_csv("clinic/batch.csv", dtype=str)
                batch.assign(label=batch["suggestion"].dropna().head(5)).to_csv(
                    "clinic/batch.csv", index=False
                )
            result = CliRunner().invoke(app, shlex.split(command)[1:], env={"COLUMNS": "100"})
            assert result.exit_code == 0, result.output
            shown = result.stdout.replace(f"{Path.cwd()}/", "").partition("\nNext:")[0].strip("\n")
            lines += [f"$ {command}", *map(str.rstrip, shown.splitlines())]
        return "\n".join(["```console", *lines, "```"])

    return re.sub(
        r"```console\n(.*?)```", run, (HERE / "tutorial.md").read_text(encoding="utf-8"), flags=re.DOTALL
    )


def pages():
    names = [[command.callback.__name__] for command in app.registered_commands]
    for group in app.registered_groups:
        names += [
            [group.name, c.name or c.callback.__name__] for c in group.typer_instance.registered_commands
        ]
    sections, told = [COMMANDS], set()
    for name in names:
        usage, *lines = CliRunner().invoke(app, [*name, "--help"], terminal_width=300).output.splitlines()
        shown, again = [], []
        for line in (re.sub(r" <\S+>|  \[required\]", "", line) for line in lines if line.startswith("  ")):
            words = tuple(line.split())
            if len(words) == 1 or words[0] in EVERYWHERE:
                continue
            if words in told and words[0].startswith("--"):
                again.append(words[0])
            else:
                shown.append(line[2:])
            told.add(words)
        shown += [f"As above: {' '.join(again)}"] if again else []
        heading = usage.removeprefix("Usage: alloop ").replace(" [OPTIONS]", "")
        sections.append("\n".join([f"## `{heading}`", "", "```", *shown, "```", ""]))
    return {"commands.md": "\n".join(sections), "settings.md": SETTINGS.format(settings_text(HERE, {}))}


if __name__ == "__main__":
    for name, text in pages().items():
        (HERE / name).write_text(text, encoding="utf-8")
    with TemporaryDirectory() as folder, chdir(folder):
        (HERE / "tutorial.md").write_text(tutorial(), encoding="utf-8")

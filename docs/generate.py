"""Writes the command and settings references from the code. A test fails if they are out of date."""

from pathlib import Path

from typer.testing import CliRunner

from alloop.cli import app
from alloop.settings import settings_text

HERE = Path(__file__).parent

COMMANDS = """# Commands

Each works on the project in the current folder, or in `-C DIR`. Paths are relative to the current folder.
`--json` prints one JSON document on stdout, which is `{"error": "..."}` on a failure. Progress goes to
stderr. The exit code is 0 on success, 2 for a wrong call and 1 for any other failure.
"""

SETTINGS = """# Settings

`alloop init` writes this `alloop.toml`. Every setting may be left out, and the file is checked on each load.
Secrets never go in it.

```toml
{}```

| Environment variable | Meaning |
|---|---|
| `LABEL_STUDIO_URL`, `LABEL_STUDIO_API_KEY` | A [Label Studio](label-studio.md) of your own |
| `ALLOOP_HOME` | Where the local Label Studio keeps its data, if not in the user's data folder |
"""


def pages():
    names = [[command.callback.__name__] for command in app.registered_commands]
    for group in app.registered_groups:
        names += [
            [group.name, c.name or c.callback.__name__] for c in group.typer_instance.registered_commands
        ]
    sections = [COMMANDS]
    for name in names:
        shown = CliRunner().invoke(app, [*name, "--help"], terminal_width=100).output
        sections.append(f"## {' '.join(name)}\n\n```\n{shown}```\n")
    return {"commands.md": "\n".join(sections), "settings.md": SETTINGS.format(settings_text(HERE, {}))}


if __name__ == "__main__":
    for name, text in pages().items():
        (HERE / name).write_text(text, encoding="utf-8")

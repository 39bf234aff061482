"""Runs a local Label Studio for the benchmarks that need one, apart from the user's own."""

import os
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from alloop.studio.client import Client
from alloop.studio.local import LocalStudio
from alloop.studio.server import local_server


def add_studio_option(parser):
    parser.add_argument("--studio", type=Path, help="the ALLOOP_HOME of a local Label Studio to use")


@contextmanager
def local_studio(options, name="studio"):
    """Yield a client of the server that alloop finds within the block. One that was running is left so."""
    # A new server's database takes a minute or two to make, so it is kept with the cache.
    home = (options.studio or options.cache / name).absolute()
    with mock.patch.dict(os.environ, ALLOOP_HOME=str(home), LABEL_STUDIO_URL="", LABEL_STUDIO_API_KEY=""):
        studio = LocalStudio()
        was_running = studio.url()
        try:
            studio.start()
            yield Client(local_server())
        finally:
            if not was_running:
                studio.stop()


def choice(label):
    """Return the result of an annotation that chooses this class."""
    return [{"from_name": "label", "to_name": "text", "type": "choices", "value": {"choices": [label]}}]

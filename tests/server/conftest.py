"""The tests in this folder need a real Label Studio."""

from tests.support.server import running_server, studio  # noqa: F401

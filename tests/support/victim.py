"""Runs a command in a process of its own, which can be killed. It is forked warm, so that costs little."""

import gc
import io
import multiprocessing
import os
import resource
import signal
import sys
from contextlib import redirect_stderr, redirect_stdout

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [
        *("alloop.cli", "alloop.project", "alloop.loop.intake.add", "alloop.loop.rounds.batch"),
        *("alloop.loop.training.retrain", "alloop.tasks.classification.learner.frozen_learner"),
        *("alloop.tasks.classification.learner.network_learner", "alloop.tasks.classification.task"),
        *("alloop.annotation.label_studio.channel", "alloop.report.terminal"),
        *("label_studio_sdk.projects.client", "label_studio_sdk.projects.exports.client"),
        *("label_studio_sdk.users.client", "label_studio_sdk.tasks.client", "tests.support.victim"),
    ]
)
WRITES = ("os.mkdir", "os.rename", "os.remove", "os.rmdir", "open")


class Victim:
    def __init__(self, *words, at_write=None, by=signal.SIGKILL, room=None):
        """It gets the signal `by` just before its nth write, or has `room` for files of so many bytes."""
        self._said, sender = FORKS.Pipe(duplex=False)
        arguments = (list(map(str, words)), dict(os.environ), os.getcwd(), at_write, by, room, sender)  # noqa: PTH109
        self._process = FORKS.Process(target=_run, args=arguments)
        self._process.start()
        sender.close()

    def kill(self):
        os.kill(self._process.pid, signal.SIGKILL)

    def wait(self):
        """The exit code, and what it printed if it lived."""
        try:
            output = self._said.recv()
        except EOFError:
            output = ""
        self._process.join()
        return self._process.exitcode, output


def _run(words, environment, folder, at_write, by, room, sender):
    import pyarrow.parquet as pq

    from alloop.annotation.label_studio import sending
    from alloop.cli import app

    gc.disable()  # a search for cycles would copy every page that was inherited
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    sending.SETTLE_SECONDS = 0.05
    writes, write_table = [], pq.write_table

    def count(event, arguments):
        if event == "open" and not (arguments[2] & os.O_CREAT):
            return
        if event == "os.mkdir" and os.path.exists(arguments[0]):  # noqa: PTH110
            return
        if (
            event in WRITES
            and not str(arguments[0]).endswith((".lock", ".pyc"))
            and "pycache" not in str(arguments[0])
        ):
            writes.append(arguments[0])
            if len(writes) == at_write:
                os.kill(os.getpid(), by)

    def audited(table, path, **options):  # pyarrow opens its files where Python cannot see
        count("open", (path, "w", os.O_CREAT))
        write_table(table, path, **options)

    pq.write_table = audited
    sys.addaudithook(count)
    if room is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    output = io.StringIO()
    try:
        with redirect_stdout(output), redirect_stderr(output):
            app(words, prog_name="alloop")
    finally:
        sender.send(output.getvalue())

"""Makes projects in the work folder, and opens their parts."""

import shutil

from alloop import Project
from alloop.loop.workspace import Workspace
from alloop.models.cache.layout import Cache
from alloop.models.encoders.frozen import FrozenEncoder, frozen_spec
from alloop.settings import SETTINGS_FILE, ModelSettings, settings_text
from alloop.store.folder import Folder
from lib.options import sized

# With `--tiny`, whatever is trained by gradient descent takes only a few steps.
QUICK = sized({}, {"training.epochs": 1, "training.batch_size": 64, "model.samples": 10})


def fresh(options, name):
    """Return an empty folder of this name within the work folder."""
    shutil.rmtree(folder := options.work / name, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def usual_changes(options):
    """Return the few settings in which every benchmark differs from the defaults."""
    return {"model.cache": str(options.cache)} | QUICK


def write_settings(options, folder, changes=None):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / SETTINGS_FILE).write_text(settings_text(folder, usual_changes(options) | (changes or {})))


def saved(rows, path):
    rows.to_parquet(path)
    return path


def new_project(options, folder, rows, changes=None, **init):
    """Make a project of these rows, with `changes` to its settings and `init` for `Project.init`."""
    write_settings(options, folder, changes)
    project = Project(folder)
    project.init(saved(rows, folder / "items.parquet"), **init)
    return project


def simulate(options, name, pool, scored, changes=None, **plan):
    """Run `Project.simulate` on two data frames, in a folder in which a stopped run is taken up again."""
    write_settings(options, folder := options.work / name, changes)
    files = saved(pool, folder / "pool.parquet"), saved(scored, folder / "scored.parquet")
    return Project(folder).simulate(*files, **plan)


def workspace_in(folder):
    """Open a project's snapshot, task and model, which `Project` does not show."""
    return Workspace(Folder(folder))


def default_encoder(cache, **settings):
    """Open the classifier's default encoder, with its features in the folder `cache`."""
    return FrozenEncoder(frozen_spec(ModelSettings(**settings)), cache, Cache(cache))


def accuracy(model, task, rows):
    """Return the share of the rows whose `label` a classifier predicts."""
    return float((model.predict_all(rows)["value"].map(task.classes.names) == rows["label"]).mean())

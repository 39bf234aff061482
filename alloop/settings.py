"""Defines and checks the settings, and writes them as a commented `alloop.toml`."""

import csv
import textwrap
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import tomlkit
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError
from tomlkit.exceptions import TOMLKitError

from alloop.defaults import ANSWER_TASK, DEFAULT_TASK, TABLE_TASK
from alloop.errors import AlloopError, UsageError
from alloop.wording import fold, nearest

SETTINGS_FILE = "alloop.toml"

Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


def _class_names(value: object) -> object:
    """Split a string of class names as a row of CSV, so that a name with a comma can be quoted."""
    if not isinstance(value, str):
        return value
    return next(csv.reader([" ".join(value.split())], skipinitialspace=True))


def _setting(default: Any, description: str, example: Any = None, **limits: Any) -> Any:
    """Declare a setting. If its default is None, the file shows the `example` as a comment."""
    return Field(default, description=description, examples=[example], **limits)


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class DataSettings(_Section):
    files: Names = _setting([], "The files that `alloop init` reads, relative to this folder.")
    test_file: str | None = _setting(
        None, "A test set of your own. Without one, alloop draws it from the pool.", "test.csv"
    )
    test_size: int | None = _setting(
        None,
        "The number of test items to draw. Default: 500, or a fifth of a smaller pool, "
        "or none with a `target_accuracy`.",
        500,
        ge=0,
    )
    text_column: Names = _setting(
        [],
        "The column with the text, or several to join. An empty list means `text`. For questions, name the "
        "question's column and then the context's.",
    )
    label_column: str | None = _setting(
        None,
        'The column with the labels. Default: `label`, if there is one. With "", no labels are read.',
        "label",
    )
    id_column: str | None = _setting(
        None,
        'The column with the ids. Default: `id`, if there is one. With "", ids are made from the texts.',
        "id",
    )
    group_column: str | None = _setting(
        None,
        "Items with the same value in this column are never split between training and testing.",
        "customer",
    )
    encoding: str = _setting(
        "utf-8",
        "The encoding of `files` and `test_file`. Files that come later are UTF-8, or need `--encoding`.",
    )


class ModelSettings(_Section):
    encoder: str = _setting(
        "auto",
        "What turns a text into features: `auto` (a small English transformer joined with n-grams), `ngram` "
        "(any script, with nothing to download), `cnn` or `bilstm` (trained on word vectors), a Hugging Face "
        "model's name, or a folder that holds one. For questions, `auto` is a small English model trained "
        "to answer them, and `bidaf` needs no download. For entities, `auto` is DistilBERT. If the pool is "
        "in another language, `alloop init` replaces `auto`.",
        min_length=1,
    )
    ngrams: bool = _setting(False, "Join n-grams to an encoder of your own choice, as `auto` does.")
    window: int = _setting(256, "The number of tokens that a transformer reads at once.", ge=16)
    max_windows: int | None = _setting(
        None,
        "To save time, a classifier reads only this many windows of a text. By default it reads every text "
        "to its end, unless its encoder trains (`train_layers`, `cnn` or `bilstm`), which then reads 2.",
        2,
        ge=1,
    )
    precision: Literal["auto", "int8", "float16", "float32"] = _setting(
        "auto",
        "The precision of a transformer's frozen layers: `int8`, `float16` or `float32`. `auto` is `int8` on "
        "a CPU and `float16` on a GPU. A change takes effect at the next `alloop retrain`.",
    )
    train_layers: int = _setting(0, "How many of a transformer's top layers train with the head.", ge=0)
    vectors: str | None = _setting(
        None,
        "The word vectors of `cnn`, `bilstm` and `bidaf`: a file in GloVe's format, or a Hugging Face model "
        "whose input embeddings to use. By default, they are learned from scratch.",
        "glove.6B.300d.txt",
        min_length=1,
    )
    tune_vectors: bool = _setting(True, "Whether `cnn` and `bilstm` fine-tune the pretrained `vectors`.")
    hidden_size: int = _setting(64, "The width of the layers of `bilstm` and `bidaf`.", ge=2, le=4096)
    head: Literal["auto", "ridge", "dropout"] = _setting(
        "auto",
        "How the head is trained: `dropout` (by gradient descent, with dropout) or `ridge` (in closed form, "
        "for classes on frozen features). `auto` is `ridge` wherever that can be used.",
    )
    bayes: Literal["dropout", "backprop"] = _setting(
        "dropout", "How weights are sampled: `dropout` (MC dropout) or `backprop` (Bayes-by-Backprop)."
    )
    pure: bool = _setting(False, "Sample the encoder's weights as well as the head's. This is far slower.")
    dropout: float = _setting(0.3, "The head's dropout rate.", gt=0, lt=1)
    samples: int = _setting(100, "How many times the head is sampled for uncertainty (T).", ge=2, le=10_000)
    cache: str = _setting("cache", "The folder for cached features. Projects can share one.", min_length=1)
    cache_gb: float = _setting(10.0, "The most disk space, in GB, for cached token states.", ge=0)


class TrainingSettings(_Section):
    preset: Literal["liu-2020"] | None = _setting(
        None,
        "This section applies to every model that trains by gradient descent, and its defaults suit the "
        "encoder. For questions, the preset `liu-2020` takes the values of Liu et al. instead, and also "
        "overrides `window`, `hidden_size` and `dropout`.",
        "liu-2020",
    )
    epochs: int | None = _setting(None, "The most epochs, including the warm-up.", 10, ge=1)
    warmup_epochs: int | None = _setting(None, "The number of first epochs without sampling.", 1, ge=0)
    batch_size: int | None = _setting(None, "The number of labels in each training step.", 16, ge=1)
    feature_rate: float | None = _setting(None, "The encoder's learning rate.", 0.0001, gt=0)
    head_rate: float | None = _setting(None, "The head's learning rate.", 0.001, gt=0)
    metric_weight: float = _setting(
        0.0,
        "The weight of the metric loss, which pulls each class's features together. 0 turns it off, and "
        "Zhang et al. use 0.1.",
        ge=0,
    )
    contrastive: bool = _setting(
        False,
        "In a classifier with `train_layers`, first tune those layers to pull each class's vectors together, "
        "as SetFit does, and then fit the head.",
    )
    metric_margin: float = _setting(
        0.5, "The metric loss pushes two classes' features apart, up to this mean squared difference.", ge=0
    )


class AcquireSettings(_Section):
    strategy: str | None = _setting(
        None, "How items are scored for picking. The default depends on the task.", "dropout-entropy"
    )
    select: Literal["representative", "diverse", "top", "power"] | None = _setting(
        None,
        "How a batch is chosen among the high scores. `representative` takes the items that say most about "
        "the others, `diverse` one item of each cluster, and `top` the highest scores. `power` draws in "
        "proportion to the score. Default: `top` with a `positive` class, otherwise `representative` if each "
        "item has one class, and `diverse` for the other tasks.",
        "diverse",
    )
    control: float = _setting(
        0.2,
        "The share of each batch that is drawn at random, to compare the picks with. A project with a "
        "`target_accuracy` has none.",
        ge=0,
        le=1,
    )
    sample: int | None = _setting(
        None,
        "If the pool takes too long to encode, score only a random sample of it, which grows by this many "
        "items in each round. By default, the whole pool is scored.",
        20_000,
        ge=1,
    )
    options: dict[str, dict[str, Any]] = _setting(
        {}, "Arguments for each strategy, as in `{ dropout-entropy = { kept_share = 0.25 } }`."
    )


class AnnotationSettings(_Section):
    title: str | None = _setting(
        None,
        "The project's title in Label Studio. Default: one made from this folder's name.",
        "Support tickets",
    )
    preannotate: bool = _setting(True, "Show annotators the model's answer as a suggestion.")
    blind_share: float = _setting(
        0.2, "The share of training items that get no suggestion. Test items never get one.", ge=0, le=1
    )
    instructions: str = _setting("", "Plain text that annotators can open beside each item.")
    descriptions: dict[str, str] | None = _setting(
        None,
        "Descriptions of classes, in plain text. Annotators see them with the names in Label Studio.",
        {"billing": "Invoices, charges and refunds"},
    )
    show_columns: Names = _setting([], "Other columns to show to annotators. The rest are never sent.")
    overlap: float = _setting(0.0, "The share of items that several people answer.", ge=0, le=1)
    overlap_annotators: int = _setting(2, "How many people answer each of those.", ge=2, le=50)
    excluded: Names = _setting(
        [],
        "The annotators whose answers are ignored, by their names in `alloop status`. `acquire` sends their "
        "items again. Removing a name from this list brings the answers back.",
    )

    @property
    def excluded_names(self) -> list[str]:
        """The excluded names in a normal form, since the case and spacing of a typed name vary."""
        return sorted(set(map(fold, self.excluded)))


class RouteSettings(_Section):
    score: str | None = _setting(
        None,
        "The strategy whose score decides what goes to people. Default: the model's own `uncertainty`.",
        "dropout-entropy",
    )
    min_f1: float | None = _setting(
        None,
        "A span or a set counts as right if it reaches this F1. By default, it must match exactly.",
        0.8,
        gt=0,
        le=1,
    )


class SuggestSettings(_Section):
    template: str | None = _setting(
        None,
        "A Jinja file in this folder that replaces the prompt which `alloop suggest` sends to a language "
        "model. The default prompt is made from the classes, `instructions`, `descriptions` and examples.",
        "prompt.jinja",
        min_length=1,
    )
    examples: int = _setting(
        8,
        "How many similar items a prompt shows with people's labels. With 0, no label is sent.",
        ge=0,
        le=200,
    )
    at_once: int = _setting(4, "How many requests the server gets at the same time.", ge=1, le=256)


class Settings(_Section):
    task: str = _setting(DEFAULT_TASK, "The kind of annotation. It is fixed by `alloop init`.")
    labels: Annotated[list[str], BeforeValidator(_class_names)] = _setting(
        [], "The classes. If the list is empty, they are taken from the files."
    )
    positive: str | None = _setting(
        None,
        "The one class that matters, if each item has one class. The model, the picks, the test set and the "
        "scores then focus on its precision and recall. By default, all classes count equally.",
        "fraud",
        min_length=1,
    )
    target_accuracy: float | None = _setting(
        None,
        "The goal of a finished data set, in which people and the model together have labelled the whole "
        "pool, and at least this share is right. `acquire` and `retrain` then do whatever is cheapest next, "
        "until that is certified. By default, the goal is a better model.",
        0.95,
    )
    seed: int = _setting(0, "The seed for the random order, the picks and training.")
    data: DataSettings = DataSettings()
    model: ModelSettings = ModelSettings()
    training: TrainingSettings = TrainingSettings()
    acquire: AcquireSettings = AcquireSettings()
    annotation: AnnotationSettings = AnnotationSettings()
    route: RouteSettings = RouteSettings()
    suggest: SuggestSettings = SuggestSettings()
    questions: dict[str, str] | None = _setting(
        None,
        "The questions to ask of every text, each under the name of its column. Add a line to ask another "
        "question, or edit one to reword it. The answers so far are kept.",
        {"onset": "When did the symptom start?"},
    )

    @model_validator(mode="before")
    @classmethod
    def _choose_table_task(cls, values: Any) -> Any:
        is_table = isinstance(values, dict) and values.get("questions") and values.get("task") == ANSWER_TASK
        return values | {"task": TABLE_TASK} if is_table else values

    @field_validator("target_accuracy")
    @classmethod
    def _check_target(cls, target: float | None, known: ValidationInfo) -> float | None:
        if target is not None and not 0 < target < 1:
            raise PydanticCustomError("share", "It is a share above 0 and below 1, such as 0.95 for 95%")
        if target and known.data.get("positive"):
            raise PydanticCustomError(
                "two goals",
                "The project has a `positive` class, and a data set that misses all of a rare class can "
                "still be that accurate. Choose one of the two. To promise that a class is found, use "
                "`alloop route --target-recall`",
            )
        return target

    def changed(self, changes: Mapping[str, Any]) -> "Settings":
        """Return a copy with `changes`, such as `{"model.encoder": "ngram"}`. None changes nothing."""
        values = self.model_dump()
        _assign(values, changes)
        try:
            return Settings.model_validate(values)
        except ValidationError as error:
            raise UsageError(_explain(error)) from None


def flattened(section: BaseModel, prefix: str = "") -> dict[str, Any]:
    """Return the value of every setting, by its dotted name."""
    values: dict[str, Any] = {}
    for name, value in section:
        values |= flattened(value, f"{name}.") if isinstance(value, BaseModel) else {prefix + name: value}
    return values


def as_toml(changes: Mapping[str, Any]) -> str:
    """Write changes to the settings as a user would type them, for a message."""
    return ", ".join(f"`{name.rpartition('.')[2]} = {_inline(value)}`" for name, value in changes.items())


def load_settings(folder: Path) -> Settings:
    path = folder / SETTINGS_FILE
    try:
        return Settings.model_validate(_parsed(path, tomllib.loads))
    except ValidationError as error:
        raise AlloopError(f"{path}: {_explain(error)}") from None


def path_setting(folder: Path, path: Path) -> str:
    """Write a path for the settings. One inside the project is relative, so that the project can move."""
    path, folder = path.resolve(), folder.resolve()
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def encoder_setting(folder: Path, name: str | None) -> str | None:
    """Write an encoder's name for the settings. It is treated as a path only if it names a folder."""
    return path_setting(folder, Path(name)) if name and Path(name).is_dir() else name


def settings_text(folder: Path, changes: Mapping[str, Any]) -> str:
    """Return the folder's settings file with `changes` made and comments kept, or a new commented file."""
    path = folder / SETTINGS_FILE
    if not path.exists():
        return "\n".join(_commented(Settings().changed(changes))).lstrip() + "\n"
    document = _parsed(path, tomlkit.parse)  # Unlike tomllib it keeps comments, but it is far slower.
    _assign(document, changes)
    return tomlkit.dumps(document)


def _parsed(path: Path, parse: Callable[[str], dict[str, Any]]) -> dict[str, Any]:
    try:
        return parse(path.read_text(encoding="utf-8-sig"))
    except UnicodeError:
        raise AlloopError(f"{path} is not in UTF-8. Save it again as UTF-8.") from None
    except (TOMLKitError, tomllib.TOMLDecodeError) as error:
        raise AlloopError(f"{path} is not valid TOML: {error}. Fix it, then try again.") from None


def _assign(values: dict[str, Any], changes: Mapping[str, Any]) -> None:
    for name, value in changes.items():
        if value is not None:
            section, _, key = name.rpartition(".")
            (values.setdefault(section, {}) if section else values)[key] = value


def _commented(section: _Section) -> list[str]:
    lines: list[str] = []
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if isinstance(value, _Section):
            lines += ["", f"[{name}]", *_commented(value)[1:]]
            continue
        if name == "questions" and not value:
            continue
        lines += ["", *(f"# {line}" for line in textwrap.wrap(field.description or "", 98))]
        if name == "questions":  # A section of their own gives each question a line.
            lines += ["[questions]", *tomlkit.dumps(value).splitlines()]
            continue
        shown = f"{name} = {_inline((field.examples or [''])[0] if value is None else value)}"
        lines.append(f"# {shown}" if value is None else shown)
    return lines


def _inline(value: Any) -> str:
    holder = tomlkit.array()  # Inside an array, tomlkit writes a table on one line.
    holder.append(value)
    return holder.as_string()[1:-1]


def _explain(error: ValidationError) -> str:
    problem = error.errors()[0]
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        return f"`{name}` is not a setting. The nearest is `{nearest(name, flattened(Settings()))}`."
    return f"`{name}` cannot be {problem['input']!r}. {problem['msg']}."

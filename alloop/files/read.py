"""Reads any file that a user gives, by choosing the reader for its format."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import cycle
from os import PathLike
from pathlib import Path

import pandas as pd

from alloop.errors import AlloopError, UsageError
from alloop.files.exports.studio_storage import is_storage, read_storage
from alloop.files.formats.conll import CONLL, is_conll, read_conll
from alloop.files.formats.data_frame import read_data_frame
from alloop.files.formats.delimited import read_delimited
from alloop.files.formats.json_file import read_json
from alloop.files.formats.parquet import read_parquet
from alloop.files.formats.plain_text import read_plain_text
from alloop.files.formats.text_folder import read_text_folder
from alloop.files.references.tagged import ENDINGS, read_references, reader_of
from alloop.files.table import Table
from alloop.wording import count

FilePath = str | PathLike[str]
FileOrFrame = FilePath | pd.DataFrame

WORKBOOKS = (".xlsx", ".xlsm")


@dataclass(frozen=True)
class Input:
    """A file that the user named, and how to read it."""

    path: Path
    encoding: str = "utf-8"
    sheet: str | None = None
    frame: pd.DataFrame | None = field(default=None, compare=False)  # in place of a file

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Input":
        """Wrap a data frame, which messages then call "the data frame"."""
        return cls(Path("the data frame"), frame=frame)


def inputs(
    files: Sequence[FileOrFrame], encoding: str | None, sheets: str | Sequence[str] | None
) -> list[Input]:
    """Build an `Input` for each file.

    `sheets` has one name for all the workbooks, or one for each in turn.
    """
    given = [
        Input.of(file) if isinstance(file, pd.DataFrame) else Input(Path(file), encoding or "utf-8")
        for file in files
    ]
    names = [sheets] if isinstance(sheets, str) else list(sheets or [])
    workbooks = [index for index, file in enumerate(given) if _ending(file.path) in WORKBOOKS]
    if names and not workbooks:
        raise UsageError(
            "`--sheet` names a sheet of an .xlsx workbook, and none is being read. Leave it out."
        )
    if len(names) not in (0, 1, len(workbooks)):
        raise UsageError(
            f"There are {len(names)} sheets named for {count(len(workbooks), 'workbook')}. Give `--sheet` "
            "once for all, or once for each. To read two sheets of one workbook, name the file twice."
        )
    named = dict(zip(workbooks, cycle(names), strict=False))
    return [replace(file, sheet=named.get(index)) for index, file in enumerate(given)]


def optional_input(file: FileOrFrame | None, encoding: str | None, sheet: str | None) -> Input | None:
    """Build the `Input` for a command whose file is optional."""
    if isinstance(file, pd.DataFrame):
        return Input.of(file)
    if sheet is not None and not file:
        raise UsageError("`--sheet` names a sheet of a workbook. Name the file too.")
    return inputs([file], encoding, sheet)[0] if file else None


def _ending(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_table(
    file: Input, expected: Collection[str], required: Collection[str] = (), *, own: bool = False
) -> Table:
    """Read a file in the format that its ending names, or read a folder.

    The `expected` column names distinguish the header from any title rows above it. The `required` ones
    distinguish a workbook's sheet of items from its other sheets. Pass `own` if alloop is known to have
    written the file, even if some of its columns have been deleted.
    """
    path, encoding = file.path, file.encoding
    if file.frame is not None:
        return read_data_frame(path, file.frame)
    if not path.exists():
        raise AlloopError(f"There is no file {path}. Check the path.")
    match _ending(path):
        case ".parquet":
            return read_parquet(path)
        case _ if path.is_dir():
            return read_storage(path) if is_storage(path) else read_text_folder(path, encoding)
        case ending if ending in ENDINGS or (ending == ".txt" and reader_of(path, encoding)):
            return read_references(path, encoding)
        case ending if ending in CONLL or (ending in (".txt", ".tsv") and is_conll(path, encoding)):
            return read_conll(path, encoding)
        case ".csv" | ".tsv":
            return read_delimited(path, encoding, expected, own=own)
        case ".txt":
            return read_plain_text(path, encoding, expected, own=own)
        case ".json" | ".jsonl" | ".ndjson" as ending:
            return read_json(path, encoding, by_line=ending != ".json")
        case ending if ending in WORKBOOKS:
            from alloop.files.formats.workbook import read_workbook  # openpyxl is slow to import

            return read_workbook(path, expected, required or expected, file.sheet)
        case ".xls" | ".xlsb" | ".ods" | ".numbers":
            raise AlloopError(f"alloop cannot read {path}. Open it, and save it as .xlsx or .csv.")
        case ".zip" | ".tar" | ".tgz" | ".bz2" | ".xz" | ".zst" | ".7z":
            raise AlloopError(f"alloop cannot read {path}. Unpack it first.")
    is_corpus = False
    with suppress(AlloopError):  # Corpora in CoNLL's format have endings such as .train and .testa.
        is_corpus = is_conll(path, encoding)
    if is_corpus:
        return read_conll(path, encoding)
    raise AlloopError(
        f"alloop cannot read {path}. It goes by the ending: .csv, .tsv, .txt, .xlsx, .json, .jsonl, "
        ".parquet, .conll, .ris, .nbib or .ciw, with .gz after it if the file is packed."
    )

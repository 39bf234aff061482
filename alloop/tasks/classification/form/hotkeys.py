"""Assigns hotkeys to classes.

A key never passes to another class, because annotators press keys without looking. The form on the server is
the record of the keys that they know.
"""

from collections.abc import Mapping, Sequence
from xml.etree import ElementTree

from alloop.migration.forms import implicit_hotkeys
from alloop.notes.batches import BatchNote
from alloop.tasks.form import NO_KEY

DIGITS = "1234567890"
MOST_CLASSES = 20  # with more classes, keys for only ten of them would mostly be pressed by mistake
SEARCH_KEY = "/"
SEARCH_BOX = ""  # the name under which the search box holds its keys

_EDITOR_ORDER = DIGITS + "qwetasdfgzxcvbyiopjklnm"  # the order in which the editor gives out keys


def assign(
    classes: Sequence[str], former: Mapping[str, str], last_form: str, *, letters: bool = False
) -> dict[str, list[str]]:
    """Return the keys of each class by its stored name, keeping those that it had in `last_form`.

    The result has the entry `SEARCH_BOX` if some class has no key, or if the last form had a search box.
    `former` maps each former name to a stored name. `letters` is for a form that cannot have a search box,
    and gives out letters as well as digits.
    """
    last = {key: former.get(name, name) for key, name in _keys_in(last_form).items()}
    last = {key: name for key, name in last.items() if name == SEARCH_BOX or name in classes}
    holders = dict(last)
    if len(classes) <= MOST_CLASSES or letters:
        keyless = [name for name in classes if name not in last.values()]
        # A class that is named after a digit gets that key.
        holders |= {digit: digit for digit in DIGITS if digit in keyless and digit not in last}
        free = [key for key in (_EDITOR_ORDER if letters else DIGITS) if key not in holders]
        holders |= zip(free, [name for name in keyless if name not in holders.values()], strict=False)
    needs_search = SEARCH_BOX in last.values() or not set(classes) <= set(holders.values())
    if needs_search and not letters:
        # Annotators sometimes type a search outside the box, so letters must not tick classes.
        holders = {key: name for key, name in holders.items() if not (len(key) == 1 and key.isalpha())}
        holders[SEARCH_KEY] = SEARCH_BOX
    if dropped := [key for key in last if key not in holders]:
        BatchNote.HOTKEYS_DROPPED.tell(keys=dropped)
    held: dict[str, list[str]] = {}
    for key, name in holders.items():
        held.setdefault(name, []).append(key)
    return held


def _keys_in(form: str) -> dict[str, str]:
    """Return the stored name of the class that each key ticks in a form, or `SEARCH_BOX`."""
    tags = ElementTree.fromstring(form).iter() if form else ()
    controls = [tag for tag in tags if tag.tag in ("Choice", "Filter", "Label")]
    keys = {key: tag for tag in controls for key in tag.get("hotkey", "").split(",") if key}
    keys |= implicit_hotkeys(controls, [key for key in _EDITOR_ORDER if key not in keys])
    keys.pop(NO_KEY, None)
    return {key: tag.get("alias", tag.get("value", SEARCH_BOX)) for key, tag in keys.items()}

"""Which key ticks which class. A key never passes to another class, since annotators press it blind.

The form on the server is the record of the keys that they know.
"""

from collections.abc import Mapping, Sequence
from xml.etree import ElementTree

from alloop.migration.forms import implicit_hotkeys
from alloop.notes.batches import BatchNote

DIGITS = "1234567890"
MOST_CLASSES = 20  # with more, keys for ten of them would mostly be pressed by mistake
NO_KEY = "\u2205"  # the editor gives a key to every choice that names none
SEARCH_KEY = "/"
SEARCH_BOX = ""  # as the holder of a key

_EDITOR_ORDER = DIGITS + "qwetasdfgzxcvbyiopjklnm"  # in which it gives them out


def assign(
    classes: Sequence[str], former: Mapping[str, str], last_form: str, *, letters: bool = False
) -> dict[str, list[str]]:
    """`classes` are stored names, and `former` gives the stored name that each older one now means.

    With `letters`, for a form that can have no search box, those are given out too.
    """
    last = {key: former.get(name, name) for key, name in _keys_in(last_form).items()}
    last = {key: name for key, name in last.items() if name == SEARCH_BOX or name in classes}
    holders = dict(last)
    if len(classes) <= MOST_CLASSES or letters:
        keyless = [name for name in classes if name not in last.values()]
        holders |= {digit: digit for digit in DIGITS if digit in keyless and digit not in last}  # a class `0`
        free = [key for key in (_EDITOR_ORDER if letters else DIGITS) if key not in holders]
        holders |= zip(free, [name for name in keyless if name not in holders.values()], strict=False)
    needs_search = SEARCH_BOX in last.values() or not set(classes) <= set(holders.values())
    if needs_search and not letters:
        # Beside a search box, letters get typed outside it too.
        holders = {key: name for key, name in holders.items() if not (len(key) == 1 and key.isalpha())}
        holders[SEARCH_KEY] = SEARCH_BOX
    if dropped := [key for key in last if key not in holders]:
        BatchNote.HOTKEYS_DROPPED.tell(keys=dropped)
    held: dict[str, list[str]] = {}
    for key, name in holders.items():
        held.setdefault(name, []).append(key)
    return held


def _keys_in(form: str) -> dict[str, str]:
    """The holder of each key, be it named in the form or given out by the editor."""
    tags = ElementTree.fromstring(form).iter() if form else ()
    controls = [tag for tag in tags if tag.tag in ("Choice", "Filter", "Label")]
    keys = {key: tag for tag in controls for key in tag.get("hotkey", "").split(",") if key}
    keys |= implicit_hotkeys(controls, [key for key in _EDITOR_ORDER if key not in keys])
    keys.pop(NO_KEY, None)
    return {key: tag.get("alias", tag.get("value", SEARCH_BOX)) for key, tag in keys.items()}

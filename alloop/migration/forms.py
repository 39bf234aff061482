"""Reads the labeling configs of the first release, which may still be on a server."""

from xml.etree.ElementTree import Element


def implicit_hotkeys(controls: list[Element], free_keys: list[str]) -> dict[str, Element]:
    """Return the keys that Label Studio's editor gave, in order, to the controls that name no `hotkey`.

    The first release's forms left the keys to the editor, and annotators have learned those keys.
    """
    return dict(zip(free_keys, (tag for tag in controls if not tag.get("hotkey")), strict=False))

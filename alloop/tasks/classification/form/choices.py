"""Builds the labeling config for choosing classes. See docs/forms.md for how it behaves, and why."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from xml.sax.saxutils import quoteattr

from alloop.files.exports.studio_annotations import NO_ANSWER_CONTROL, NOTHING_FITS
from alloop.hashing import digest
from alloop.tasks.classes import NO_CLASS_NAME
from alloop.tasks.classification.form.hotkeys import SEARCH_BOX
from alloop.tasks.classification.form.search import APART, tiers
from alloop.tasks.form import DETAILS, NO_KEY, SUGGESTED_PASSAGE, as_html, none_tick, xml_tag

SUGGESTED = "suggested"  # the field of a Label Studio task's data that holds the suggested choices
# The multi-label form uses another field, because the `suggested` of older Label Studio tasks would tick two
# boxes for one label.
SUGGESTED_LABELS = "suggested_labels"
# A hidden control that receives the prediction, so that no class is ticked in advance.
PREDICTION = "prediction"
# A header has no name, so the server does not require its field. Without the field it is empty, and hidden.
PASSAGE = f'<View className="passage"><Header size="6" value="${SUGGESTED_PASSAGE}"/></View>'
COLUMNS = 4
# These attributes make a control depend on one that does not exist, so it is neither shown nor submitted.
HIDDEN = 'visibleWhen="choice-selected" whenTagName="none"'
MULTIPLE = 'choice="multiple" '
UNLESS_NONE = f'{MULTIPLE}visibleWhen="choice-unselected" whenTagName="{NO_ANSWER_CONTROL}" '
UNLESS_NONE += f'whenChoiceValue="{NOTHING_FITS}"'
GUARD = "&lt;span class='guard'/&gt;"
HOW = "Type until a class is framed. Enter ticks it, then Ctrl+Enter submits."
NO_MATCH = "No class matches. Enter or Esc leaves the box."
# This selector replaces `:--searching` in form.css. It matches while a search has results or is being typed.
SEARCHING = (
    ":has(.unsearched .lsf-choice_hidden)"
    ":has(.classes .lsf-choice:not(.lsf-choice_hidden), .boxes :focus:not(:placeholder-shown))"
)
# The form cannot clear a search box that has text in it, so the search key opens the next empty box.
SEARCH_BOXES = 12
# These tags let a key leave the search box. While the box has the focus, the editor runs no hotkey except a
# Shortcut whose TextArea has the box's name, which is empty. The Shortcut moves the focus to the TextArea.
# The CSS then hides the TextArea, so that the other hotkeys work again. A TextArea without a name adds
# nothing to an annotation.
LEAVE_SEARCH = (
    '<View className="way-out"><TextArea name="" toName="">'
    '<Shortcut value="" hotkey="enter,ctrl+enter,command+enter,escape"/></TextArea></View>'
)


@dataclass(frozen=True)
class _Entry:
    """One choice in the form."""

    stored: str  # the name that an annotation holds
    searched: str = ""  # the name that the search box matches
    html: str = ""
    keys: Sequence[str] = ()


def choice_form(
    names: Mapping[str, str],
    descriptions: Mapping[str, str],
    former: Mapping[str, str],
    hotkeys: Mapping[str, Sequence[str]],
    *,
    several: bool,
    no_class: bool,
    titles: Mapping[str, str],
) -> str:
    """Return the labeling config.

    `names`, `descriptions` and `hotkeys` are keyed by the classes' stored names, and `names` gives the names
    that annotators see. `former` maps each former name to a stored name. `several` allows several ticks, and
    `no_class` adds the choice "No class fits". `titles` has a heading for each field of the item, which is
    shown only if there are several.
    """
    entries = []
    for stored, name in names.items():
        html = shown(name, descriptions.get(stored, ""))
        html = f'<span class="{_css_class(stored)}">{html}</span>' if several else html
        entries.append(_Entry(stored, name, html, hotkeys.get(stored, ())))
    # These choices are shown only when ticked, by an annotation or a draft from before a merge.
    entries += [
        _Entry(old, old, f'<span class="former">{as_html(f"{names[stored]} (was {old})")}</span>')
        for old, stored in former.items()
    ]
    # No search matches this choice's value. Otherwise Enter could tick it while it is not highlighted.
    other = _Entry(NO_CLASS_NAME, html='<span class="no-class">No class fits</span>', keys=["shift+0"])
    beside = [f'<View className="beside">{_choice(other, APART * 2)}</View>'] * no_class
    if SEARCH_BOX in hotkeys:
        classes = _with_search_box(entries, hotkeys[SEARCH_BOX], len(names), several, beside)
    else:
        choices = [_choice(entry, no_variables(entry.searched)) for entry in entries]
        classes = _choices_control(['<View className="classes">', *choices, "</View>", *beside], several)
    css = files(__package__).joinpath("form.css").read_text(encoding="utf-8")
    return "\n".join(
        [
            f'<View className="alloop {"many" if SEARCH_BOX in hotkeys else "few"}{" several" * several}">',
            f"<Style>\n{css.replace(':--searching', SEARCHING)}</Style>",
            DETAILS,
            *_texts(titles),
            PASSAGE,
            *[none_tick()] * several,
            *classes,
            f'<Choices name="{PREDICTION}" toName="text" layout="select" {MULTIPLE * several}{HIDDEN}>',
            *(_choice(_Entry(stored), no_variables(stored)) for stored in names),
            "</Choices>",
            "</View>",
        ]
    )


def suggested_choices(likeliest: Mapping[str, str], descriptions: Mapping[str, str]) -> list[dict[str, str]]:
    """Return the suggested choices of one Label Studio task. The editor adds them to the form, unticked."""
    return [
        {
            "alias": stored,
            "hotkey": f"shift+{rank}",
            "html": f'<span class="suggested">{shown(name, descriptions.get(stored, ""))}</span>',
        }
        for rank, (stored, name) in enumerate(likeliest.items(), 1)
    ]


def suggested_labels(likeliest: Mapping[str, str], descriptions: Mapping[str, str]) -> list[dict[str, str]]:
    """Return the suggested choices for the multi-label form, where each has a second box in the full list.

    Opening an annotation ticks every box that stores one of its names, but a click unticks only one box. A
    suggestion therefore stores its name with a space after it, which is dropped on reading. While one of a
    class's two boxes is ticked, the other is disabled and shows an arrow.
    """
    choices = suggested_choices(likeliest, descriptions)
    for choice in choices:
        mark = _css_class(choice["alias"])
        other = f".alloop:has(.ant-checkbox-wrapper-checked .{mark}) label:has(.{mark}):not(:has(:checked))"
        style = other + " { --box: hidden; --arrow: visible; pointer-events: none; }"
        choice["html"] = f'<span class="{mark}">{choice["html"]}</span><style>{style}</style>'
        choice["alias"] += " "
    return choices


def _css_class(stored: str) -> str:
    """Return the CSS class that all the boxes of one class share."""
    return f"of-{digest(stored)[:8]}"


def _texts(titles: Mapping[str, str]) -> list[str]:
    if len(titles) == 1:
        return ['<View className="item"><Text name="text" value="$text"/></View>']
    boxes = (
        f'<View className="item"><Header size="6" value={quoteattr(no_variables(title) + ":")}/>'
        f'<Text name="{field}" value="${field}"/></View>'
        for field, title in titles.items()
    )
    return ['<View className="side-by-side">', *boxes, "</View>"]


def _choices_control(inside: list[str], several: bool) -> list[str]:
    name, how = ("labels", UNLESS_NONE) if several else ("label", 'choice="single-radio"')
    suggested = SUGGESTED_LABELS if several else SUGGESTED
    # `Value` has a capital V so that the editor reads the field, but the server does not require it.
    return [
        f'<Choices name="{name}" toName="text" {how} Value="${suggested}" required="true"',
        '  requiredMessage="Choose a class first.">',
        *inside,
        "</Choices>",
    ]


def _with_search_box(
    entries: list[_Entry], box_keys: Sequence[str], classes: int, several: bool, beside: list[str]
) -> list[str]:
    """Return the tags for the classes with a search box. The module `search` explains the guards."""
    # A class called `true` keeps that as its value, and so must be searched for as that too.
    names = [no_variables(e.stored if is_boolean(e.stored) else e.searched) for e in entries]
    found, choices = tiers(tuple(names)), []
    guards = [f'<Choice value={quoteattr(tier.guard)} hotkey="{NO_KEY}" html="{GUARD}"/>' for tier in found]
    for number, tier in enumerate(found):
        if number:
            # A nested choice never counts as an answer. It is not drawn either, so a copy follows for the
            # CSS.
            choices += [f'<Choice value="{APART}" hotkey="{NO_KEY}" html="{GUARD}">', guards[number]]
            choices += ["</Choice>", guards[number]]
        choices += [_choice(entries[place], value, place) for place, value in tier.values.items()]
    box = f'toName="searched" minlength="1" hotkey="{",".join(box_keys)}" cleanup="{str(several).lower()}"'
    box += ' placeholder="Press / to search the classes"'
    inside = [
        f'<View className="search">{LEAVE_SEARCH}<View className="boxes">',
        *(f'<Filter name="filter{number}" {box}/>' for number in range(SEARCH_BOXES)),
        "</View>",
        f'<View className="how"><Header size="6" value="{HOW}"/></View>',
        f'<View className="no-match"><Header size="6" value="{NO_MATCH}"/></View>',
        "</View>",
        f'<View className="classes" style="grid-template-rows: repeat({-(-classes // COLUMNS)}, auto)">',
        *choices,
        "</View>",
        *beside,
    ]
    return [
        '<Choices name="searched" toName="text" choice="multiple"><View>',
        # The first guard also catches Enter in an empty box. It is outside `label`, so it clears no tick.
        f'<View className="first-guard"><Choices name="guard" toName="text" {HIDDEN}>',
        f"<View>{guards[0]}</View></Choices></View>",
        *_choices_control(inside, several),
        # Any search hides this, which tells the CSS that there is one.
        f'<View className="unsearched"><Choice value="{APART}" hotkey="{NO_KEY}" html="{GUARD}"/></View>',
        "</View></Choices>",
    ]


def _choice(entry: _Entry, value: str, place: int = 0) -> str:
    value = entry.stored if is_boolean(entry.stored) else value
    return xml_tag(
        "Choice",
        value=value,
        alias=entry.stored if value != entry.stored else "",
        hotkey=",".join(entry.keys) or NO_KEY,
        html=entry.html and f'<span class="{"keyed" if entry.keys else "keyless"}">{entry.html}</span>',
        style=f"order: {place}" if place else "",
    )


def shown(name: str, description: str) -> str:
    """Return the HTML for a class's name and description."""
    # A line may break after an underscore.
    html = f'<span class="name">{as_html(name).replace("_", "_<wbr>")}</span>'
    return html + (f'<span class="description">{as_html(description)}</span>' if description else "")


def no_variables(name: str) -> str:
    """Replace a `$` that the editor would read as the start of a field's name, as in `$5`."""
    return re.sub(r"\$(?=[\w\[\].{}])", "＄", name)


def is_boolean(stored: str) -> bool:
    """Return whether the editor would read this name as a boolean.

    It does so in every attribute except `value`, and refuses such a name as an alias.
    """
    return stored in ("true", "false")

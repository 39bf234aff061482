"""Three questions, and awkward texts with any answers to them, for the tests of a table's files."""

from hypothesis import strategies as st

from alloop.files.offsets import trimmed

QUESTIONS = {"drug": "Which medicine?", "dose": "How much?", "onset": "Since when?"}
IDS = ["1", "2", "3"]
# Each of these means something else in some cell of a sheet.
PIECES = [
    *("pain", "Pain", "2", "12", "2.0", "é", "e\u0301", "痛", "😀", "No answer", "none", "NA", "nan", "N/A"),
    *("(skip)", "(open)", "[]", "[1]", "{}", "dose:", " | ", "; ", " ", " ", "\r\n"),
    *";；,\n\"“”'’-=|",
]


@st.composite
def texts_with_cells(draw):
    """A text, and the spans of its cells that are not open."""
    pieces = ["pain ", *draw(st.lists(st.sampled_from(PIECES), min_size=1, max_size=8))]
    text, edges = "".join(pieces), [len("".join(pieces[:count])) for count in range(len(pieces) + 1)]
    spans = {trimmed((start, end), text) for start in edges for end in edges if text[start:end].strip()}
    cell = st.lists(st.sampled_from(sorted(spans)), max_size=3)
    return text, draw(st.dictionaries(st.sampled_from(IDS), cell, min_size=1))

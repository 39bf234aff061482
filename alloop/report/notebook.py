"""Shows a result in a notebook, as the terminal's text followed by the plots."""

import io
from base64 import b64encode
from contextlib import redirect_stdout
from functools import partial
from html import escape

from rich.text import Text

from alloop.nouns import use_nouns, wording
from alloop.report import plots, terminal
from alloop.report.console import say
from alloop.results import Measurements, Result, Simulated


@wording()
def as_html(result: Result) -> str:
    use_nouns(result.nouns)
    with redirect_stdout(io.StringIO()) as printed:
        terminal.show(result)
        for note in result.notes:
            say(f"Note: {note}")
    text, images = Text.from_ansi(printed.getvalue()).plain, list[plots.Plot]()
    if isinstance(result, Measurements) and result.finish and result.finish.progress:
        images.append(partial(plots.way_to_target, result.finish))
    if isinstance(result, Measurements) and result.curve:
        images.append(partial(plots.live_curve, result.curve, result.marks, result.estimate))
    if isinstance(result, Measurements) and result.screening:
        images.append(partial(plots.found_against_read, result.screening))
    if isinstance(result, Simulated):
        images.append(partial(plots.simulated_costs if result.costs else plots.simulated_curves, result))
    tags = (
        f'<img width="700" alt="A plot" src="data:image/png;base64,{b64encode(plots.as_png(each)).decode()}">'
        for each in images
    )
    # Without these classes, a notebook would render the text between two dollar signs as a formula.
    return f'<pre class="tex2jax_ignore mathjax_ignore">{escape(text)}</pre>{"".join(tags)}'

"""Synthetic messages from patients to a clinic, put together from templates. None is from a real person."""

import random

import pandas as pd

from alloop.tasks.classification.synthetic.inbox import as_rows, filled, one_of

_TEMPLATES = {
    "appointment": "Can I book a {visit} for {day}?|I need to move my {visit} to {day}.|"
    "Please cancel my {visit}.|Is anyone free to see me {day}?|What time is my {test} {day}?|"
    "I can't make it {day}, my car is in the garage.|Could we do the {visit} by phone instead?|"
    "Running twenty minutes late, will you still take me?|Put me down if someone drops out {day}.",
    "prescription refill": "I need a refill of my {drug}.|I am running out of {drug}.|"
    "Please send my {drug} to the pharmacy by {day}.|The chemist says there are no repeats left.|"
    "I left my {drug} on the train.|I'm away for {while} and the {drug} won't last.|"
    "Down to the last two doses.|Same again please, the box is nearly empty.",
    "new symptom": "I have had {ailment} for {while}.|Should I be worried about {ailment}?|"
    "I woke up with {ailment} and now {ailment}.|My son has come home with {ailment}.|"
    "I take my {drug} as always, but since a fall I have {ailment}.|"
    "Something has not felt right for {while}.|There is a lump that wasn't there before.",
    "test results": "Are my {test} results back?|What does my {test} result mean?|"
    "I had a {test} and have heard nothing for {while}.|The portal flags my {test} in red.|"
    "Was everything normal?|Any news from the lab?|Did the {test} show why I get {ailment}?|"
    "Is 7.9 high? Last time it was 6.",
    "billing": "I have a question about my bill.|Why was I charged for the {test}?|"
    "My insurer refused to cover the {visit}.|How much does {clinic} cost?|Can I pay in instalments?|"
    "The {drug} came to twice the usual price.|You took the money twice.|I can't afford this right now.",
    "side effect": "The {drug} gives me {ailment}.|Since starting the {drug} I have had {ailment}.|"
    "Is {ailment} normal on {drug}?|The higher dose doesn't agree with me.|"
    "I stopped the {drug} and the trouble went away.|An hour after each pill I get {ailment}.",
    "referral": "Could you refer me to {clinic}?|I have waited {while} to hear from {clinic}.|"
    "They won't book me at {clinic} without a letter from you.|I'd like a second opinion.|"
    "Who would you send me to for {ailment}?",
    "records and forms": "I need a copy of my medical records.|Can I get a sick note for {while}?|"
    "Please send my {test} report to my new doctor.|My employer wants a form signed by {day}.|"
    "You have my old address on file.|The airline wants a letter about my {drug}.",
}
_OPENINGS = "|Hello,|Hi,|Good morning.|Sorry to bother you.|Dear doctor,|Thanks for the {visit}.|"
_OPENINGS += (
    "The {test} went fine.|I have enough {drug} for now.|The bill is paid.|No more of {ailment}, thankfully."
)
_CLOSINGS = "|Thanks.|Thank you!|Please call me back.|I'm at home {day}.|See you at my {visit}.|"
_CLOSINGS += "I'm still on the {drug}.|No rush on the {test}.|I saw {clinic} last year."


def patient_messages(size: int, seed: int) -> pd.DataFrame:
    """Tidy messages in eight distinct classes, which a model learns from a few hundred labels."""
    draw = random.Random(seed)
    messages: dict[str, str] = {}
    while len(messages) < size:
        label = one_of(list(_TEMPLATES), draw)
        parts = [
            draw.choice(_OPENINGS.split("|")),
            one_of(_TEMPLATES[label].split("|"), draw),
            draw.choice(_CLOSINGS.split("|")),
        ]
        messages[filled(" ".join(parts).strip(), draw)] = label
    return as_rows(messages)

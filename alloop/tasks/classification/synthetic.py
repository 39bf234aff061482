"""Synthetic messages from patients to a clinic, put together from templates. None is from a real person."""

import random
import re

import pandas as pd

# Earlier entries are drawn more often, so every list has a long tail.
_WORDS = {
    "drug": "metformin|inhaler|blood pressure tablets|insulin|thyroxine|statin|eye drops|sertraline|"
    "water pills|warfarin|steroid cream|gabapentin|patches|iron supplement",
    "test": "blood test|X-ray|scan|urine sample|biopsy|ECG|swab|MRI|cholesterol check|ultrasound",
    "day": "Monday|tomorrow|Friday|next week|Tuesday morning|the 14th|Thursday afternoon|the weekend",
    "ailment": "a headache|a cough|a rash|dizziness|nausea|back pain|swollen ankles|cramps|a fever|"
    "blurred vision|itching|trouble sleeping|ringing in my ears|a dry mouth",
    "while": "three days|a week|a fortnight|a month|two nights|ages",
    "clinic": "cardiology|a dermatologist|physiotherapy|the eye clinic|a specialist|neurology|a dietitian",
    "visit": "appointment|check-up|visit|consultation|review|slot",
}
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
        label = _one_of(list(_TEMPLATES), draw)
        parts = [
            draw.choice(_OPENINGS.split("|")),
            _one_of(_TEMPLATES[label].split("|"), draw),
            draw.choice(_CLOSINGS.split("|")),
        ]
        messages[filled(" ".join(parts).strip(), draw)] = label
    return as_rows(messages)


def filled(template: str, draw: random.Random) -> str:
    text = re.sub(r"\{(\w+)\}", lambda slot: _one_of(_WORDS[slot[1]].split("|"), draw), template)
    return re.sub(r"\ba (?=[aeiou]|X-|ECG|MRI)", "an ", text)


def as_rows(labels_by_text: dict[str, str]) -> pd.DataFrame:
    ids = [f"synthetic-{number:05d}" for number in range(len(labels_by_text))]
    return pd.DataFrame({"id": ids, "text": list(labels_by_text), "label": list(labels_by_text.values())})


def _one_of(options: list[str], draw: random.Random) -> str:
    return draw.choices(options, [1 / (rank + 1) ** 1.2 for rank in range(len(options))])[0]

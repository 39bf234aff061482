"""The wording of the synthetic texts. In every list the commonest comes first, and the last is rare."""

from dataclasses import dataclass


def _list(phrases: str) -> list[str]:
    return [" ".join(phrase.split()) for phrase in phrases.split("|")]


@dataclass(frozen=True)
class Symptom:
    names: list[str]  # the questions use the first name, and the speakers use any
    places: list[str]  # empty for a symptom that has no location


@dataclass(frozen=True)
class Attribute:
    questions: list[str]  # what the model is asked
    prompts: list[str]  # what the nurse asks
    replies: list[str]  # what the patient says, with a slot for the answer
    answers: list[str]


SYMPTOMS = [
    Symptom(
        _list("chest pain|chest discomfort|chest tightness|angina|squeezing feeling"),
        _list("on the left side|in the middle|near my heart|under the ribs|behind the breastbone"),
    ),
    Symptom(
        _list("headache|head pain|migraine|throbbing head|pounding in the skull"),
        _list("at the front|behind my eyes|at the back|around the temples|right on the crown"),
    ),
    Symptom(
        _list("swelling|puffiness|water retention|oedema|fluid build-up"),
        _list("in my ankles|in both legs|in the left foot|around the knees|up to the shins"),
    ),
    Symptom(_list("cough|coughing|phlegm|tickly throat|hacking"), []),
    Symptom(_list("dizziness|giddiness|light-headedness|vertigo|spinning feeling"), []),
    Symptom(_list("breathlessness|shortness of breath|trouble breathing|panting|air hunger"), []),
    Symptom(_list("palpitation|fast heartbeat|racing heart|fluttering|thumping pulse"), []),
    Symptom(_list("tiredness|fatigue|weakness|low energy|lethargy"), []),
    Symptom(_list("nausea|sick feeling|queasiness|urge to vomit|churning stomach"), []),
]

LOCATION = "location"
ATTRIBUTES = {
    "onset": Attribute(
        _list("When did the {} start?|How long has the patient had the {}?|Since when is there {}?"),
        _list(
            """When did {} start?|How long have you had {}?|Since when?|Is {} something new?
            |From when, roughly?"""
        ),
        _list("{}.|It started {}.|I first noticed it {}.|It began {}, I think.|That crept up on me {}."),
        _list(
            """{number} days ago|last week|yesterday|on {day}|{number} weeks ago|last night|this morning
            |about a month ago|last {day}|over the weekend|in {month}|a fortnight back|just after my discharge
            |the day before yesterday|around the new year|soon after the tablets were changed|ages ago
            |right after my birthday|the week it rained so much"""
        ),
    ),
    "frequency": Attribute(
        _list("How often does the {} occur?|How frequent is the {}?|How many times does the {} come?"),
        _list(
            """How often do you get {}?|How many times?|Does {} come often?|Is {} there daily?
            |Any pattern to {}?"""
        ),
        _list("{}.|It comes {}.|I get it {}.|Maybe {}, I would say.|It bothers me {}."),
        _list(
            """every day|{number} times a day|twice a week|once a day|all the time|{number} times a week
            |every night|now and then|on and off|most mornings|every {number} hours|hardly ever
            |every other day|nonstop|once in a blue moon|more days than not|in fits and starts
            |like clockwork"""
        ),
    ),
    "severity": Attribute(
        _list("How bad is the {}?|How severe is the {}?|What is the extent of the {}?"),
        _list("How bad is {}?|Is {} serious?|Mild or severe?|How would you rate {}?|Can you cope with {}?"),
        _list("{}.|It is {}.|I would say {}.|It feels {}, to be honest.|Let us call it {}."),
        _list(
            """quite bad|very mild|{number} out of ten|not too bad|really severe|moderate|only slight|terrible
            |bearable|worse than before|just a nuisance|nothing to shout about|enough to make me cry
            |so-so|no joke|the worst I have known|neither here nor there|a real killer"""
        ),
    ),
    "trigger": Attribute(
        _list("What brings on the {}?|What triggers the {}?|During which activity does the {} come?"),
        _list("What brings {} on?|What makes {} worse?|Doing what?|Does anything set {} off?|At rest too?"),
        _list("{}.|It happens {}.|Mostly {}.|I notice it {}, you see.|It flares up {}."),
        _list(
            """when I walk|when I climb stairs|after meals|when I lie down|during exercise|when I stand up
            |when I carry the shopping|while doing housework|in cold weather|when I am stressed|after coffee
            |if I bend over|in the shower|on a crowded bus|rushing for the train|hanging out the laundry
            |with the slightest effort|chasing after the grandchildren"""
        ),
    ),
    LOCATION: Attribute(
        _list("Where is the {}?|What is the location of the {}?|Where does the patient feel the {}?"),
        _list("Where is {}?|Where exactly?|Which part?|Can you point to {}?|Whereabouts do you feel {}?"),
        _list("{}.|It is {}.|I feel it {}.|Mainly {}, I think.|It sits {}."),
        [],  # each symptom has its own
    ),
}

SLOTS = {
    "number": _list("two|three|four|five|six|seven|eight|nine"),
    "day": _list("Monday|Friday|Sunday|Tuesday|Saturday|Wednesday|Thursday"),
    "month": _list("January|March|June|October|August|December"),
}

GREETINGS = _list("Hello, how are you?|Good morning.|This is the clinic calling.|Is now a good time?")
GREETED = _list("Okay, thanks.|Hello, nurse.|Not my best.|Go ahead.|Could be better.")
INQUIRIES = _list(
    "Any {}?|Do you have any {}?|What about {}?|Have you noticed {}?|Last time you had {}. Still?"
)
ADMISSIONS = _list(
    "Yes.|Yes, I do.|A bit, yes.|I am afraid so.|Now that you mention it.|No. Well, actually yes."
)
DENIALS = _list("No.|No, none.|Not at all.|That has cleared up.|Touch wood, never.")
HESITATIONS = _list("Um,|Well,|Uh,|Let me think,|Hmm, you know,|How to put it,")
FORGOTTEN = _list("I am not sure.|I cannot remember.|Hard to say.|I never paid attention.")
CORRECTIONS = _list(
    """{wrong}. No, sorry, {right}.|{wrong}, I mean {right}.|Not {wrong}, but {right}.|{right}, not {wrong}.
    |{wrong}? No wait, {right}.|My wife says {wrong}, but really {right}.
    |{right}, though I told the doctor {wrong}."""
)
AFTERTHOUGHTS = _list(
    """Sorry, about the {name}, it was really {right}.|Going back to the {name}, I should have said {right}.
    |I got the {name} wrong. Make that {right}."""
)
# These remarks are distractors. Each has words that would answer a question if they were about a symptom.
DRIFTS = [
    ("frequency", "My daughter visits {}."),
    ("onset", "I ran out of tablets {}."),
    ("severity", "The traffic here is {}."),
    ("trigger", "My phone keeps ringing {}."),
    ("onset", "Our cat went missing {}."),
    ("frequency", "The neighbours quarrel {}."),
    ("severity", "My sister's arthritis is {}."),
]
ACKNOWLEDGEMENTS = _list("I see.|Okay.|Right.|Noted.|Oh dear.")
CLOSINGS = _list(
    "Thank you, take care.|I will tell the doctor.|That is all for today.|We will call next week."
)
SUBJECTS = _list("About my {}.|The {} is back.|Still the {}.|An update on the {}.")  # how a message opens

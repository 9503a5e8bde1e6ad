"""What a column's heading hints at. A heading can tip the balance, but the values are always judged too."""

import re

from monge.table.names import words

_PERSON = "patient|customer|client|employee|user|member|student|person|subject|owner|contact|driver|passenger|guest"
_CONTACT = "ssn|iban|e ?mail|(tele|cell)?phone|mobile|tel|fax|passport"
_NUMBER = "no|nr|num|number"
_THINGS = (
    "product|item|sku|brand|make|model|plan|category|class|type|kind|status|species|genus|variety|breed|colou?r"
    "|store|shop|station|site|team|company|firm|carrier|airline|manufacturer|department|occupation|industry|sector"
    "|city|town|county|state|province|region|zone|district|borough|neighbou?rhood|country|nation|continent|island"
    "|village|ward|clinic|hospital|school|university|league|division|job|position|material|grade|currency|zip|postcode"
    "|airport|origin|dest|destination|genre"
)
_TRAITS = "language|religion|race|ethnicity|diagnosis|treatment|drug|sex|gender"  # categories that tell of a person

ROW_COUNTER = re.compile(r"^(index|unnamed: \d+|rownames)?$")  # as pandas and R save theirs
KEY = re.compile(rf"\b(id|key|uuid|guid|account)( ?({_NUMBER}))?$|^id\b|{ROW_COUNTER.pattern}")
LABEL = re.compile(r"(^| )(id|name|code|label|key|index|no\.?|nr\.?|#)$|^unnamed: 0$")  # names its rows, in any type
PERSON_KEY = re.compile(rf"\b({_PERSON}) ?(id|{_NUMBER})$")
SUBJECT = re.compile(rf"^({_PERSON}|participant|respondent)$")
PERSON = re.compile(rf"\b({_PERSON}|{_CONTACT}|address|login)$")
PERSONAL_NUMBER = re.compile(rf"\b({_CONTACT})( ?({_NUMBER}))?$|\b(account|card|social security) ({_NUMBER})$")
PERSONAL_NAME = re.compile(rf"\b({_PERSON}|first|last|full|given|family|middle|maiden|sur|fore|nick) ?name$")
THING = re.compile(rf"\b({_THINGS})( ?(name|code|id|\d+))?$")
TRAIT = re.compile(rf"\b({_TRAITS})( ?(name|code|id|\d+))?$")
TIME = re.compile(r"year|\byr\b|time|date|epoch|\b(t|ts|day|seconds?|ms)\b")


def hints(heading: str, *patterns: re.Pattern[str]) -> bool:
    spaced = words(re.sub(r"(?<=^[A-Z])(?=ID$)", " ", heading))  # as in PID
    return any(pattern.search(spaced) for pattern in patterns)

"""What a column's name says about it. These are all the names that the readers know."""

import re

_ROLES = {"symbol": "symbol", "observation": "symbol", "action": "action", "sequence": "sequence"}
_WHO = "seq|sequence|user|subject|subj|participant|patient|session|episode|track|trajectory"
_NOT_WHO = "state|label|symbol|obs|action|item|event|time|step|row"
_MONTH = (
    r"(?<![a-z])(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|"
    r"sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?)(?![a-z])"
)
DATE = re.compile(rf"(?i)\d{{4}}([-/]|-?[QW])\d\d?\b|\d+[-/.]\d\d?[-/.]\d\d|(\d+.)?{_MONTH}.*\d")
# Clocks from the slowest to the fastest, then those that start over, then those that can set the
# order of rows. A `position` or a `trial` may be a measurement or a label, so it cannot.
CLOCKS = ["date", "datetime", "timestamp", "year", "quarter", "month", "week", "day", "visit"]
CLOCKS += ["trial", "hour", "minute", "second", "time", "t", "step", "frame", "k", "position"]
CYCLES = {"quarter", "month", "week", "day", "hour", "minute", "second"}
SETTLING = {"date", "datetime", "timestamp", "year", "time", "t", "step", "frame"}
_SHORT_CLOCKS = {"timestep": "step", "timepoint": "time", "pos": "position", "wk": "week"}


def _words(name: str) -> str:
    """`customerId` and `Customer_ID` as `customer id`, and `Time (s)` as `time`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", re.sub(r"[(\[].*", "", name))
    return spaced.lower().strip()


def role(name: str) -> str | None:
    """What a column of this name holds, if the name says so plainly."""
    return _ROLES.get(name.strip().lower().removesuffix("s"))


def names_a_subject(name: str) -> bool:
    """Whether a column is named for someone or something that has a sequence, like `user_id`."""
    pattern = rf"(?!.*({_NOT_WHO}))(.* )?({_WHO}) ?(id|no|num|number|name|index|idx)?"
    return bool(re.fullmatch(pattern, _words(name)))


def names_an_id(name: str) -> bool:
    """Whether a column is named like one that tells sequences apart, or perhaps only rows."""
    return names_a_subject(name) or bool(re.fullmatch(rf"(?!.*({_NOT_WHO}))(.* )?id", _words(name)))


def names_a_state(name: str) -> bool:
    """Whether a column is named like the hidden state, which changes within a sequence."""
    return bool(re.search("state|label", name.lower()))


def numbers_the_rows(name: str) -> bool:
    """Whether a first column is named as pandas, R and people name a row's number."""
    return _words(name) in ("", "unnamed 0", "index", "row", "i", "n", "no")


def clock(name: str) -> str | None:
    """Which of `CLOCKS` a column is named for."""
    word = _words(name).replace(" ", "")
    return word if word in CLOCKS else _SHORT_CLOCKS.get(word)


def pattern(name: str) -> str | None:
    """What `t1` shares with `t2.5`, or `Nov 2023` with `Jan 2024`. None without number or month."""
    found, count = re.subn(rf"\d+(\.\d+)?|{_MONTH}", "#", name.lower())
    return found if count else None

"""The sentences that every chapter's page shares. A reader needs no other page to follow them."""

from collections.abc import Collection, Mapping
from typing import Any

from linmem_book.claims.rules import Claim, Judgement
from linmem_book.profiles import Profile, get_profile
from linmem_book.prose import duration
from linmem_book.records.files import Record

NO_VERDICT = "no verdict at this size"
_MEANINGS = {
    "reproduced": "Our results pass the test below.",
    "reproduced with a difference": (
        "Our results support the claim, but our numbers or our setup differ from the paper's."
    ),
    "not reproduced": "Our results fail the test below. The paper's setup may differ from ours.",
    "holds": "This claim is our own, and our results pass its test.",
    "does not hold": "This claim is our own, and our results fail its test.",
    "undecided": "Our results neither confirm nor refute the claim.",
    "cannot be judged": "Our copy of the paper gives nothing to compare with.",
    "not run": "A result that the test needs is missing.",
    NO_VERDICT: "This profile computes too little to test a claim.",
}

# The calls that recur in every chapter's code, so that no chapter has to explain them again.
COMMON_CALLS = {
    "linmem": "The book's library. Its arrays have time on the first axis, and the batch last.",
    "linmem.key_for(seed, purpose)": (
        "A random key. Each purpose, such as “fit” or “test”, gets independent random numbers."
    ),
    "linmem.sample": "Draws hidden states and observations from a model.",
    "linmem.run": (
        "Feeds observations, one at a time, to a “memory”: a rule that keeps a running summary of "
        "them. The result's “features” are that summary after each step. A memory that estimates "
        "the hidden state is called a “filter”, and its features are a score for each state."
    ),
    "linmem.sweep": (
        "Trains and scores each method on each task, once for each seed, and returns a table. A "
        "“task” is a problem, such as predicting one model's next observation. A “method” is one "
        "way to solve it. One method on one task, with all its seeds, is an “experiment”."
    ),
    "linmem.stored": "Makes a function save its result on disk, so that it is computed only once.",
    "linmem.Estimate": "A mean with its standard error. “Estimate.of” computes both from samples.",
    "sizes": (
        "The profile's budgets: how many samples, training steps, seeds and models to use. "
        "“sizes.variants” is how many experiments of an optional list to run: none by default, "
        "when the page shows their records, and all of them (None) in the longer profiles."
    ),
    "page": "Shows this page's figures and tables. “plots” and “tables” help to lay them out.",
    "page.check": "Stops the chapter unless two computations agree to within a tolerance.",
    "page.report, page.summarize": (
        "Add numbers, or their means over seeds, to the book's table of results, under the names "
        "of a task (a problem), a method (a way to solve it) and a quantity."
    ),
    "page.recorded": "Reads the results of longer runs that were saved with the book.",
    "page.note_if_changed": (
        "If a reader has changed the experiment, the page says so and judges no claim on it."
    ),
    "page.judge": (
        "Tests this chapter's claims on the reported numbers. A claim that passes its test is "
        "“reproduced” if it is a paper's, and “holds” if it is our own."
    ),
    "page.verdict": "Shows the test of a claim of our own. One that passes “holds”.",
    "noise.Result, noise.results": (
        "Numbers with their standard errors. A verdict that is given them as “on” is “undecided” "
        "if chance could have changed it, or if it hangs on a single training run."
    ),
}


def how_it_was_computed(profile: Profile, device: str, parameters: Mapping[str, Any]) -> str:
    """The remark at the top of a chapter."""
    text = (
        f"This page was made by running its code on a {device}. That run is called "
        f"“this build”. A profile sets how much is computed, and this build used "
        f"“{profile.name}”, {_described(profile)}."
    )
    given = [f"{name} = {value}" for name, value in parameters.items() if value not in (None, "")]
    if given:
        text += f" It ran with {', '.join(given)}."
    if "seed" in parameters:
        text += " The seed is the number that fixes all random draws."
    return text


def credit(found: Collection[Record], profile: str, explain: bool) -> str:
    """Where some recorded results come from, with the word's meaning if asked to `explain` it."""
    count = "1 experiment" if len(found) == 1 else f"{len(found)} experiments"
    devices = " and ".join(sorted({device_name(each.device) for each in found}))
    time = duration(sum(each.seconds for each in found))
    text = f"The recorded results here come from {count}, which took {time} on a {devices}."
    if explain:
        text += (
            " “Recorded” means that we ran them earlier and saved the results with the book. "
            f"They used the profile “{profile}”, {_described(get_profile(profile))}."
        )
    return text


def device_name(kind: str) -> str:
    """JAX's name for a kind of device, as prose spells it."""
    return "CPU" if kind == "cpu" else kind


def evidence_for(claim: Claim, found: Judgement) -> dict[str, str]:
    """What the paper reports and what we measured, under the words that introduce each."""
    lines = {"Published": claim.published}
    lines[f"Measured in {'the recorded runs' if found.recorded else 'this build'}"] = found.ours
    own_verdict, own_text = found.live
    if found.recorded and own_text:
        if own_verdict == "not run":
            own_text = f"{_sentence(own_text)} This build has too few cases for a verdict."
        elif own_verdict != found.verdict:
            own_text = f"{_sentence(own_text)} On this alone the verdict would be “{own_verdict}”."
        lines["Measured in this build"] = own_text
    return lines


def verdict(word: str, claim: str, lines: Mapping[str, str], see: str) -> str:
    """A verdict as Markdown: the claim, the outcome, the labeled lines, and where to look."""
    listed = "\n".join(f"- **{label}:** {_sentence(text)}" for label, text in lines.items() if text)
    parts = [f"**Claim:** {claim}", f"**{word.capitalize()}.** {_MEANINGS[word]}", listed]
    if see:
        parts.append(f"See {see}.")
    return "\n\n".join(parts)


def _described(profile: Profile) -> str:
    if not profile.earns_verdicts:
        return "which only checks that the code runs, so its numbers settle nothing"
    if profile.published_protocols:
        return "which trains with the papers’ own settings"
    if profile.short_runs:
        return "the default, which keeps samples small and any training short"
    return "which runs more experiments, on larger samples, than the default one"


def _sentence(text: str) -> str:
    return text if text.endswith((".", "?", "!")) else f"{text}."

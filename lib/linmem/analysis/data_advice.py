"""The rule that names a memory for data that come with no model.

The validation part makes every choice, and the test part only confirms it or leaves it undecided.

1. The *best* memory is the one with the least validation loss. A memory's *gain* is how much less
   it loses than no memory does.
2. Memory helps if the best one's gain on the test part is clearly above `LEAST_GAIN`. "Clearly"
   always means by three standard errors.
3. If it is not, no memory is needed if every memory's gain is clearly below `SMALL_GAIN`, on at
   least `FEWEST_FOR_NONE` test observations. Otherwise the answer is undecided.
4. If memory helps, the choice is the first memory, in order of structure, that keeps enough of the
   best one's gain on the validation part. It is named if it clearly does so on the test part too.
5. The baseline or the GRU is named only if every linear recurrence clearly falls short as well.
"""

from collections.abc import Mapping
from typing import NamedTuple

from jaxtyping import Float64
from numpy import ndarray

from linmem.analysis.advice import STANDARD_ERRORS
from linmem.analysis.answer import Answer
from linmem.analysis.words import percent
from linmem.train.evaluation import Estimate, block_mean

Losses = Mapping[str, Float64[ndarray, " observations"]]

LEAST_GAIN, SMALL_GAIN = 0.001, 0.005  # In nats for each observation.
FEWEST_FOR_NONE = 1_000
NOT_RECURRENCES = "baseline", "gru"


class HeldOut(NamedTuple):
    """Each memory's loss on each held-out observation, and the rule by which they are judged.

    Attributes:
        validation: The losses on the validation part, for "memoryless" and then for each memory in
            order of structure: the linear recurrences, the "baseline" and the "gru".
        test: The same on the test part.
        keep: The share of the best memory's gain that is enough.
    """

    validation: Losses
    test: Losses
    keep: float

    @property
    def memories(self) -> list[str]:
        """Everything that was scored, but for no memory."""
        return [name for name in self.test if name != "memoryless"]

    @property
    def best(self) -> str:
        """The memory with the least validation loss."""
        return min(self.memories, key=lambda name: self.validation[name].mean())

    @property
    def helps(self) -> bool:
        """Whether the best memory clearly gains on the test part."""
        return _lowest(self.gain(self.best)) > LEAST_GAIN

    def gain(self, name: str) -> Estimate:
        """How much less a memory loses than no memory, on the test part."""
        return block_mean(self.test["memoryless"] - self.test[name])

    def share(self, name: str) -> float:
        """A memory's gain as a share of the best one's, on the test part."""
        return self.gain(name).value / self.gain(self.best).value

    def surplus(self, name: str, losses: Losses) -> Estimate:
        """How far a memory's gain is above the share of the best one's that is enough."""
        none = losses["memoryless"]
        return block_mean(none - losses[name] - self.keep * (none - losses[self.best]))

    def answer(self, titles: Mapping[str, str]) -> Answer:
        """The advice, by the rule above. The `titles` say what to call each memory."""
        if not self.helps:
            return self._without_a_clear_gain(titles)
        enough = (n for n in self.memories if self.surplus(n, self.validation).value >= 0)
        choice = next(enough, self.best)
        simpler = self.memories[: self.memories.index(choice)]
        doubts = [name for name in simpler if _highest(self.surplus(name, self.test)) >= 0]

        best_gain = f"{in_nats(self.gain(self.best))} for each observation"
        if choice == self.best:
            reason = f"{titles[choice]} did best, and gains {best_gain} over no memory"
        else:
            reason = (
                f"{titles[choice]} keeps {percent(self.share(choice))} of what the best memory "
                f"that was tried, {titles[self.best]}, gains over no memory ({best_gain})"
            )
        keeps = f"keeps {percent(self.keep)} of that gain"
        if _lowest(self.surplus(choice, self.test)) < 0:
            return self._too_few(reason, f"it really {keeps}")
        question = f"{titles[doubts[0]]}, which is simpler, {keeps}" if doubts else ""
        if choice not in NOT_RECURRENCES:
            found = Answer("trained", choice, f"A trained linear memory is enough: {reason}.")
            return found.adding(f"The data cannot tell whether {question}.") if doubts else found
        if doubts and doubts[0] not in NOT_RECURRENCES:
            return self._too_few(reason, question)
        missed = f"No linear recurrence that was trained {keeps}."
        if choice == "baseline":
            return Answer("baseline", choice, f"Use the simple baseline: {reason}. {missed}")
        return Answer("nonlinear", choice, f"Use a nonlinear memory: {reason}. {missed}")

    def _too_few(self, reason: str, question: str) -> Answer:
        text = (
            f"Undecided: memory helps, and {reason}. But the data are too few to tell whether "
            f"{question}."
        )
        return Answer("undecided", None, text)

    def _without_a_clear_gain(self, titles: Mapping[str, str]) -> Answer:
        most = max(_highest(self.gain(name)) for name in self.memories)
        if most < SMALL_GAIN and len(self.test["memoryless"]) >= FEWEST_FOR_NONE:
            text = (
                f"No memory is needed: no memory that was tried gains as much as {SMALL_GAIN} nats "
                "for each observation over a prediction from the last observation alone."
            )
            return Answer("none", "memoryless", text)
        text = (
            "Undecided: the data are too few to tell whether memory helps. The best memory on the "
            f"validation data, {titles[self.best]}, gains {in_nats(self.gain(self.best))} for each "
            "test observation over no memory."
        )
        return Answer("undecided", None, text)


def in_nats(estimate: Estimate) -> str:
    """A gain and its standard error, for a sentence."""
    return f"{estimate.value:.4f} ± {estimate.stderr or 0:.4f} nats"


def _lowest(estimate: Estimate) -> float:
    return estimate.value - STANDARD_ERRORS * (estimate.stderr or 0)


def _highest(estimate: Estimate) -> float:
    return estimate.value + STANDARD_ERRORS * (estimate.stderr or 0)

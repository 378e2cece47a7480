"""What is at stake in a game: which gap in return matters, and what its samples may have missed."""

from collections.abc import Mapping

import numpy as np

from linmem.analysis.advice import Comparison
from linmem.analysis.scoring import Samples
from linmem.model.environment import Environment
from linmem.model.hmm import HMM
from linmem.train.yardsticks import action_values

_NEGLIGIBLE_SHARE = 0.01
# A reward counts as measured if this many episodes met one as extreme. If fewer did, the number
# to expect is under the second figure, with a confidence of 99.9%.
_OFTEN, _AT_MOST = 10, 23


def game_comparison(
    game: Environment,
    actions: np.ndarray,
    scale: float,
    keep: float,
    samples: Mapping[str, Samples],
) -> Comparison:
    """The comparison of what `return_samples` gave.

    Args:
        game: The game that was played.
        actions: Those that the planner ever takes.
        scale: What seeing the state gains over random actions.
        keep: The share of the Bayes filter's gain that counts as enough.
        samples: The returns, and each episode's extreme rewards.
    """
    extremes = samples["rewards"].scores
    low, high = np.sort(extremes["lowest"])[_OFTEN - 1], np.sort(extremes["highest"])[-_OFTEN]
    if low < high:  # A huge cost that only random play runs into must not dwarf every other gap.
        scale = min(scale, game.episode_length * (high - low))
    excess = game.rewards - np.clip(game.rewards, min(low, high), max(low, high))
    unmeasured = _worth(game, excess, actions, _AT_MOST / len(extremes["lowest"]))
    negligible = {"return": _NEGLIGIBLE_SHARE * scale + 1e-12}
    return Comparison({"return": samples["return"]}, negligible, keep, unmeasured)


def _worth(game: Environment, rewards: np.ndarray, actions: np.ndarray, chance: float) -> float:
    """How far two policies' returns can differ by rewards that few episodes meet.

    It is no more than the difference between the best and the worst policy that see the state. Nor
    is it more than the chance of meeting those rewards, times what an episode then wins or loses.
    """
    hmm, rewards = game.hmm, rewards[actions]
    if not rewards.any():
        return 0.0
    hmm = HMM(hmm.transition[actions], hmm.emission[actions], hmm.initial, transition_first=True)
    rare = Environment(hmm, rewards, game.episode_length)
    best, worst = (choose(action_values(rare, choose), axis=0) for choose in (np.max, np.min))
    at_once = abs(rewards[hmm.transition > 0]).max()
    return float(min((best - worst) @ hmm.initial, chance * (at_once + abs(best).max())))

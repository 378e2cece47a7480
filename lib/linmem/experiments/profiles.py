"""How much to compute. A profile is a set of values: no code branches on its name."""

import dataclasses
from collections.abc import Mapping

from linmem.errors import unknown
from linmem.experiments.agents import LEARNED
from linmem.experiments.tasks import TASKS
from linmem.train.next_token import TrainingConfig
from linmem.train.ppo import PPOConfig

_CASINOS = tuple(name for name in TASKS if name.startswith("casino"))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Profile:
    """The sizes of every experiment in the book.

    Attributes:
        name: What `--profile` calls it.
        earns_verdicts: Whether its numbers are good enough to judge a claim by.
        casinos: The numbers of loaded dice whose filters are scored.
        fit_sequences: Sequences of 512 symbols on which α* is fitted.
        test_sequences: Sequences on which predictors are scored.
        grid_points: Points along each axis of a loss surface.
        bound_steps: Steps along which each model's error bounds are checked.
        bound_models: Random HMMs on which they are checked.
        random_draws: Random HMMs of each size in Table 4.
        linear_training: How the linear RNN is trained on the casinos.
        random_training: The same on random HMMs, whose sequences are twice as long.
        lstm_training: How the LSTM is trained.
        trained_on: The tasks on which each of the two networks is trained.
        weight_decays: Those to choose among, by the validation KL of pilot runs.
        probed: The casinos whose linear RNNs are looked into.
        probe_sequences: Sequences on which a probe is fitted, and as many to score it.
        crossed: The casinos on which memories and readouts are crossed.
        crossed_training: How each pair of them is trained. This experiment is ours, and keeps our
            schedule even under `paper`, on whose protocol the mixture readout diverges.
        widths: Numbers of units, beside the paper's 64, to try on the last of those casinos.
        exact_runs: Runs over which the exact filter's loss of exactness is averaged.
        inverse_epsilons: Figure 1's values of 1/ε. Figure 7 needs 200 among them.
        decoding_runs: Runs at each.
        decoding_sequences: Sequences on which other models' decoding errors are scored.
        long_run_inverse_epsilons: Values of 1/ε at which errors are found without sampling.
        long_run_points: Points on the grid that finds them.
        ppo: How every agent is trained.
        episodes: Fresh episodes on which a policy is scored.
        filter_seeds: Seeds for each agent on a fixed filter.
        learned_agents: The agents with learned memories to train.
        learned_seeds: Seeds for each of them.
        swept_deltas: Values of ALF's δ at which to train agents.
        swept_slips: Probabilities of a slip at which to train agents.
        sweep_seeds: Seeds at each point of those sweeps.
    """

    name: str
    earns_verdicts: bool = True
    casinos: tuple[int, ...] = (1, 2, 3, 4, 5, 6)
    fit_sequences: int
    test_sequences: int
    grid_points: int
    bound_steps: int
    bound_models: int
    random_draws: int = 5
    linear_training: TrainingConfig
    random_training: TrainingConfig
    lstm_training: TrainingConfig
    trained_on: Mapping[str, tuple[str, ...]]
    weight_decays: tuple[float, ...] = (0.0,)
    probed: tuple[int, ...]
    probe_sequences: int
    crossed: tuple[int, ...]
    crossed_training: TrainingConfig
    widths: tuple[int, ...] = ()
    exact_runs: int = 2_000
    inverse_epsilons: tuple[int, ...] = tuple(range(30, 251, 10))
    decoding_runs: int = 20_000
    decoding_sequences: int = 512
    long_run_inverse_epsilons: tuple[int, ...] = (30, 100, 250, 10**3, 10**4, 10**5, 10**6)
    long_run_points: int = 4_001
    ppo: PPOConfig
    episodes: int = 4_096
    filter_seeds: int
    learned_agents: tuple[str, ...] = LEARNED
    learned_seeds: int
    swept_deltas: tuple[float, ...] = ()
    swept_slips: tuple[float, ...] = ()
    sweep_seeds: int = 1


_SMOKE = Profile(
    name="smoke",
    earns_verdicts=False,
    casinos=(1, 2),
    fit_sequences=8,
    test_sequences=64,
    grid_points=9,
    bound_steps=2_000,
    bound_models=2,
    random_draws=1,
    linear_training=TrainingConfig.short(2),
    random_training=TrainingConfig.short(2),
    lstm_training=TrainingConfig.short(2),
    trained_on={"linear_rnn": ("casino.n1", "casino.n2", "random.h1"), "lstm": ("casino.n1",)},
    probed=(1, 2),
    probe_sequences=4,
    crossed=(2,),
    crossed_training=TrainingConfig.short(2),
    widths=(2,),
    exact_runs=16,
    inverse_epsilons=(30, 200),
    decoding_runs=100,
    decoding_sequences=8,
    long_run_inverse_epsilons=(30, 1_000),
    long_run_points=201,
    ppo=PPOConfig(updates=2, environments=2, unroll=128, epochs=1, minibatches=1),
    episodes=8,
    filter_seeds=2,
    learned_seeds=1,
    swept_deltas=(0.3,),
    swept_slips=(0.1,),
)
_QUICK = Profile(
    name="quick",
    fit_sequences=64,
    test_sequences=2_048,
    grid_points=25,
    bound_steps=50_000,
    bound_models=20,
    linear_training=TrainingConfig.short(1_500),
    random_training=TrainingConfig.short(500),
    lstm_training=TrainingConfig.short(800),
    trained_on={
        "linear_rnn": ("casino.n1", "casino.n2", "casino.n6", "random.h1", "random_swapped.h1"),
        "lstm": ("casino.n1",),
    },
    probed=(1, 2, 6),
    probe_sequences=64,
    crossed=(6,),
    crossed_training=TrainingConfig.short(1_500),
    ppo=PPOConfig.short(150),
    episodes=2_048,
    filter_seeds=1,
    learned_agents=("s5_12", "deep_alf_true", "deep_alf_random"),
    learned_seeds=1,
)
_LONG = dataclasses.replace(
    _QUICK,
    name="long",
    fit_sequences=256,
    test_sequences=50_000,
    grid_points=41,
    bound_steps=200_000,
    bound_models=100,
    linear_training=TrainingConfig.short(3_000),
    random_training=TrainingConfig.short(1_500),
    lstm_training=TrainingConfig.short(1_500),
    trained_on={"linear_rnn": tuple(TASKS), "lstm": _CASINOS},
    weight_decays=(1e-9, 1e-7, 1e-5),
    probed=(1, 2, 3, 4, 5, 6),
    crossed=(1, 2, 3, 4, 5, 6),
    widths=(1, 2, 3, 4, 5, 6, 8, 16, 32),
    episodes=4_096,
    filter_seeds=8,
    learned_agents=LEARNED,
    learned_seeds=8,
    swept_deltas=(0.01, 0.03, 0.1, 0.3, 1.0),
    swept_slips=(0.0, 0.1, 0.2, 0.3),
    sweep_seeds=2,
)
_PAPER = dataclasses.replace(
    _LONG,
    name="paper",
    linear_training=TrainingConfig(),
    random_training=TrainingConfig(),
    lstm_training=TrainingConfig(),
    weight_decays=(1e-7,),
    ppo=PPOConfig(),
)

PROFILES = {profile.name: profile for profile in (_SMOKE, _QUICK, _LONG, _PAPER)}


def get_profile(name: str) -> Profile:
    """The profile of that name."""
    if name not in PROFILES:
        raise unknown("profile", name, PROFILES)
    return PROFILES[name]

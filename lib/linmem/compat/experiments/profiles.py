"""The first release's profiles, which its notebooks read through `page.sizes`."""

import dataclasses
from collections.abc import Mapping

from linmem.errors import unknown
from linmem.train.next_token import TrainingConfig
from linmem.train.ppo import PPOConfig

from .agents import LEARNED
from .tasks import TASKS

_CASINOS = tuple(name for name in TASKS if name.startswith("casino"))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Profile:
    """The sizes of every experiment in the first release."""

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

"""The first release's tables of experiments, by name."""

from functools import partial
from typing import Any

from linmem import ALF, Environment, ringworld

from . import networks
from .agents import AGENTS, FIXED, Builder, on_filter
from .cells import AgentCell, FilterCell, NetworkCell
from .networks import TrainingRun
from .profiles import Profile
from .tasks import TASKS


def casino_filters(sizes: Profile, seed: int) -> dict[str, FilterCell]:
    """The hand-built filter in Tables 2 and 3."""
    return _named(by_hand(f"casino.n{n}", sizes, seed) for n in sizes.casinos)


def random_filters(sizes: Profile, seed: int) -> dict[str, FilterCell]:
    """The hand-built filter in Table 4, under both readings of its sizes."""
    draws = range(1, sizes.random_draws + 1)
    tasks = [f"{reading}.h{draw}" for reading in ("random", "random_swapped") for draw in draws]
    return _named(by_hand(task, sizes, seed) for task in tasks)


def by_hand(task: str, sizes: Profile, seed: int) -> FilterCell:
    """The hand-built filter on one task."""
    baselines = task.startswith("casino")
    counts = sizes.fit_sequences, sizes.test_sequences
    return FilterCell(f"{task}.linear_filter", TASKS[task], *counts, seed, baselines)


def trained_networks(sizes: Profile, seed: int) -> dict[str, NetworkCell]:
    """The linear RNN and the LSTM in Tables 1 to 4. Table 1 has one entry for all random HMMs."""
    cells = []
    for method, config in ("linear_rnn", sizes.linear_training), ("lstm", sizes.lstm_training):
        for task in sizes.trained_on[method]:
            random = task.startswith("random")
            own = sizes.random_training if random else config
            run = TrainingRun(TASKS[task], getattr(networks, method), own, seed)
            shared = TASKS["random.h1"] if random and task != "random.h1" else None
            name = f"{task}.{method}"
            cells.append(NetworkCell(name, run, sizes.test_sequences, sizes.weight_decays, shared))
    return _named(cells)


def readouts(sizes: Profile, seed: int) -> dict[str, NetworkCell]:
    """Each of the two linear memories under each of the two readouts."""
    builders = {
        "linear_rnn_plain": networks.linear_rnn,
        "linear_rnn_mixture": networks.linear_rnn_mixture,
        "linear_filter_plain": networks.filter_plain,
        "linear_filter_mixture": networks.filter_mixture,
    }
    return _named(
        _crossed(n, method, build, sizes, seed)
        for n in sizes.crossed
        for method, build in builders.items()
    )


def widths(sizes: Profile, seed: int) -> dict[str, NetworkCell]:
    """Narrower linear RNNs, on the last casino that readouts are crossed on."""
    builders = {units: partial(networks.linear_rnn, units=units) for units in sizes.widths}
    return _named(
        _crossed(sizes.crossed[-1], f"linear_rnn_{units}_units", build, sizes, seed)
        for units, build in builders.items()
    )


def _crossed(n: int, method: str, build: Any, sizes: Profile, seed: int) -> NetworkCell:
    task = f"casino.n{n}"
    run = TrainingRun(TASKS[task], build, sizes.crossed_training, seed)
    frozen = by_hand(task, sizes, seed) if method.startswith("linear_filter") else None
    return NetworkCell(f"{task}.{method}", run, sizes.test_sequences, by_hand=frozen)


def filter_agents(sizes: Profile, seed: int) -> dict[str, AgentCell]:
    """RingWorld's agents on fixed filters."""
    return _on_the_ring(FIXED, sizes, seed, sizes.filter_seeds)


def learned_agents(sizes: Profile, seed: int) -> dict[str, AgentCell]:
    """RingWorld's agents on learned memories."""
    return _on_the_ring(sizes.learned_agents, sizes, seed, sizes.learned_seeds)


def _on_the_ring(names: Any, sizes: Profile, seed: int, count: int) -> dict[str, AgentCell]:
    game = ringworld()
    return _named(agent(f"ringworld.{n}", game, AGENTS[n], sizes, seed, count) for n in names)


def swept_agents(sizes: Profile, seed: int) -> dict[str, AgentCell]:
    """Agents along the sweeps over ALF's δ, and over the probability of a slip."""
    points = {
        f"delta{delta:g}.alf": (ringworld(), partial(on_filter, ALF, delta=delta))
        for delta in sizes.swept_deltas
    } | {
        f"slip{slip:g}.{name}": (ringworld(slip=slip, overshoot=slip), AGENTS[name])
        for slip in sizes.swept_slips
        for name in ("softmax_lof", "alf")
    }
    return _named(
        agent(f"ringworld.{name}", game, build, sizes, seed, sizes.sweep_seeds)
        for name, (game, build) in points.items()
    )


def agent(
    name: str, game: Environment, build: Builder, sizes: Profile, seed: int, count: int
) -> AgentCell:
    """One agent, from `count` consecutive seeds."""
    seeds = tuple(range(seed, seed + count))
    return AgentCell(name, game, build, sizes.ppo, sizes.episodes, seeds)


def _named(cells: Any) -> dict[str, Any]:
    return {cell.name: cell for cell in cells}

"""How many runs some cells take, and roughly how long, before any of them starts."""

from collections.abc import Iterable

from linmem.experiments.cells import AgentCell, Cell, FilterCell, NetworkCell
from linmem.experiments.networks import TrainingRun
from linmem.prose import duration

# Microseconds on one CPU core, for each symbol or step. A test holds them to the records' times.
_TRAINING = {"lstm": 3.0, "casino": 0.25, "random": 0.6}
_SCORING = {"lstm": 1.0, "casino": 0.35, "random": 0.85}
_PPO = {"s5_256": 40.0, "s5_12": 6.0, "deep_alf": 5.5, "ringworld": 4.5}
_TYPICAL_EPOCHS = 26  # Before the published protocol stops by itself.
_SECONDS_TO_START = 5


def seconds(cell: Cell) -> list[float]:
    """An estimate for each of a cell's runs, on one CPU core."""

    def rate(rates: dict[str, float]) -> float:
        return 1e-6 * next(value for word, value in rates.items() if word in cell.name)

    def training(run: TrainingRun) -> float:
        config, epochs = run.config, run.config.max_epochs or _TYPICAL_EPOCHS
        trained = (
            config.batch * config.epoch_steps if config.epoch_steps else config.train_sequences
        )
        each = trained * rate(_TRAINING) + config.validation_sequences * rate(_SCORING)
        return epochs * each * run.task.length

    found = []
    match cell:
        case FilterCell(run=run):
            found = [2 * run.test_sequences * run.task.length * rate(_SCORING)]
        case NetworkCell(template=run):
            testing = cell.test_sequences * run.task.length * rate(_SCORING)
            found = [testing, *map(training, [run] if cell.piloted_on else [run, *cell.pilots()])]
        case AgentCell(template=run):
            steps = run.config.updates * run.config.environments * run.config.unroll
            found = [steps * run.config.epochs * rate(_PPO)] * len(run.seeds)
    return [_SECONDS_TO_START + each for each in found]


def announcement(cells: Iterable[Cell]) -> str:
    """A line to print before a long wait, or "" if there is none ahead."""
    runs = [each for cell in cells for each in seconds(cell)]
    if sum(runs) < 1_800:
        return ""
    return (
        f"{len(runs)} runs, less any in the store: about {duration(sum(runs))} on one CPU core. "
        "Workers divide that; a GPU's speed has not been measured."
    )

"""Does everything work on this machine's device, and how fast? `make gpu-check` runs this.

It runs the numerical tests and each chapter under `smoke`, times the kernels and a slice of each
published protocol, and writes `benchmarks/reports/DEVICE.json`. It needs no network and no Jupyter.
"""

import argparse
import dataclasses
import datetime
import functools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Many processes share the card.

import jax
import jax.numpy as jnp

import linmem
from linmem.runs.fingerprint import setup
from linmem.train import ppo

ROOT, KEY = Path(__file__).parents[1], jax.random.key(0)
TESTS = ["model", "memory", "theory", "train", "analysis", "test_precision.py"]
PARTS = ["tests", "chapters", "kernels", "protocols"]


def outcome(command: list[str]) -> dict[str, Any]:
    """Run Python with some arguments, with an empty store."""
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as store:
        environment = os.environ | {"LINMEM_STORE": store, "TQDM_DISABLE": "1", "MPLBACKEND": "agg"}
        done = subprocess.run(
            [sys.executable, *command], cwd=ROOT, env=environment, capture_output=True, text=True
        )
    found = {"passed": not done.returncode, "seconds": round(time.perf_counter() - started)}
    if done.returncode:
        print(done.stdout[-3_000:], done.stderr[-3_000:], sep="\n", flush=True)
    counts = re.findall(r"\d+ (?:passed|failed|skipped|error)", done.stdout[-200:])
    return found | {"tests": ", ".join(counts)} if counts else found


def commands(parts: list[str]) -> dict[str, list[str]]:
    """The tests and the chapters, each as the arguments of a process of its own."""
    found = {}
    for name in TESTS if "tests" in parts else []:
        found[f"tests/{name}"] = ["-m", "pytest", "-q", "--tb=short", f"tests/{name}"]
    for path in sorted(ROOT.glob("notebooks/*.py")) if "chapters" in parts else []:
        script = path.read_text("utf-8").replace('profile = "quick"', 'profile = "smoke"', 1)
        found[path.stem] = ["-c", script]
    return found


def seconds(call: Callable[[], Any], repeats: int = 1) -> float:
    """The time of a call, once it has been compiled."""
    jax.block_until_ready(call())
    started = time.perf_counter()
    for _ in range(repeats):
        jax.block_until_ready(call())
    return (time.perf_counter() - started) / repeats


def kernels() -> dict[str, float]:
    """Million symbols a second."""
    hmm, found = linmem.casino(6), {}
    memories = {
        "bayes": linmem.BayesFilter(hmm),
        "linear_filter": linmem.LinearizedFilter(hmm, -2.0),
        "alf": linmem.ALF(hmm, 0.1),
        "linear_rnn": linmem.LinearRNN(6, key=KEY),
        "lstm": linmem.LSTM(6, key=KEY),
        "s5_12": linmem.S5(6, width=12, key=KEY),
        "signed": linmem.SignedRecurrence(6, key=KEY),
        "dense": linmem.DenseRecurrence(6, key=KEY),
    }
    sample = functools.partial(linmem.sample, hmm, 512, 1_024, key=KEY)
    found["sample"], batch = seconds(sample, 3), sample().observations
    for name, memory in memories.items():
        found[name] = seconds(functools.partial(linmem.run, memory, batch), 3)
    found["bayes, one sequence"] = seconds(lambda: linmem.run(memories["bayes"], batch.T.ravel()))
    return {name: round(batch.size / took / 1e6, 2) for name, took in found.items()}


def protocols() -> dict[str, float]:
    """Seconds for 50 steps of Paper A's protocol, and for one update of Paper B's."""
    hmm, game, found = linmem.casino(1), linmem.ringworld(), {}
    slice_of_a = {"train_sequences": 50 * 64, "validation_sequences": 1, "max_epochs": 1}
    config = dataclasses.replace(linmem.TrainingConfig(), **slice_of_a)
    for name, network in ("linear_rnn", linmem.LinearRNN), ("lstm", linmem.LSTM):
        start = linmem.Predictor(network(6, key=KEY), linmem.LinearReadout(64, 6, key=KEY))
        found[name] = seconds(
            functools.partial(linmem.train_predictor, start, hmm, config, key=KEY)
        )
    memories = {
        "alf": linmem.ALF(game.hmm, 0.1),
        "deep_alf": linmem.DeepALF(game.hmm, key=KEY),
        "s5_12": linmem.S5(4, 4, width=12, key=KEY),
    }
    for name, memory in memories.items():
        given = linmem.Agent(memory, key=KEY), game, linmem.PPOConfig(), KEY
        found[name] = seconds(
            functools.partial(ppo.advance, ppo.begin(*given), jnp.array(1), *given)
        )
    return {name: round(took, 3) for name, took in found.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--out", type=Path, default=ROOT / "benchmarks" / "reports")
    options, started, kind = parser.parse_args(), time.perf_counter(), jax.devices()[0].device_kind
    cores = min(os.cpu_count() or 1, 16)
    report = {"format": 1, "date": str(datetime.date.today()), "device": kind, "cores": cores}
    report |= {"setup": setup(), "parts": options.only}
    path = options.out / (re.sub(r"\W+", "_", kind.lower()) + ".json")

    def add(name: str, found: Any) -> None:
        """The report is written after each part, so that a time limit loses only the rest."""
        report.update({name: found, "seconds": round(time.perf_counter() - started)})
        linmem.files.write(path, json.dumps(report, indent=1) + "\n")
        print(f"{name}: {found}", flush=True)

    listed = commands(options.only)
    with ThreadPoolExecutor(cores) as pool:
        for name, found in zip(listed, pool.map(outcome, listed.values()), strict=True):
            add(name, found)
    if "kernels" in options.only:
        add("million symbols a second", kernels())
    if "protocols" in options.only:
        add("seconds for a slice of the published protocol", protocols())
    print(f"Wrote {path}")
    return 0 if all(report[name]["passed"] for name in listed) else 1


if __name__ == "__main__":
    sys.exit(main())

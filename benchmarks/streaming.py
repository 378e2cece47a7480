"""CPU time and peak memory of `linmem filter`: `python benchmarks/streaming.py [OTHER_CHECKOUT]`.

Given another checkout, such as one of an earlier release, that is timed too.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
LINMEM = Path(sys.executable).with_name("linmem")


def measure(checkout: Path, path: Path) -> tuple[float, float]:
    """CPU seconds and peak GB, with an empty store."""
    store = tempfile.mkdtemp(dir=path.parent)
    environment = {"PYTHONPATH": str(checkout / "lib"), "LINMEM_STORE": store}
    command = [LINMEM, "filter", ROOT / "book/examples/islands.json", path]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | environment)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return usage.ru_utime + usage.ru_stime, peak


def write(path: Path, layout: str, count: int) -> None:
    """Random bases, a thousand at a time: a child's peak memory is never below its parent's."""
    generator = np.random.default_rng(0)
    with path.open("w") as file:
        file.write({"CSV": "symbol\n", "CSV, 3 columns": "sequence,time,symbol\n"}.get(layout, ""))
        for part in range(count // 1_000):
            bases = generator.choice(list("ACGT"), 1_000).tolist()
            if layout == "CSV, 3 columns":
                bases = [f"s{part},{time},{base}" for time, base in enumerate(bases)]
            file.write("".join(bases) if layout == "One line" else "\n".join(bases) + "\n")


if __name__ == "__main__":
    print("| Input | Symbols | CPU seconds | Peak GB | The other checkout |\n|---|--:|--:|--:|--:|")
    cases = ("One line", 10**6), ("One line", 10**7), ("CSV", 10**7), ("CSV, 3 columns", 10**7)
    for layout, count in cases:
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, "bases"), layout, count)
            seconds, peak = measure(ROOT, path)
            others = [measure(Path(other), path) for other in sys.argv[1:2]]
        ratios = "".join(f"{s:.1f} s ({s / seconds:.1f}×), {gb:.2f} GB" for s, gb in others)
        print(f"| {layout} | {count:,} | {seconds:.1f} | {peak:.2f} | {ratios} |", flush=True)

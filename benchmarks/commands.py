"""`linmem assess` on the examples, by the clock: `python benchmarks/commands.py [OTHER_CHECKOUT]`.

Each example is assessed with an empty store, and again with the programs that this compiled. Given
another checkout, such as one of an earlier release, that is timed too.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
LINMEM = Path(sys.executable).with_name("linmem")


def seconds(checkout: Path, example: str, store: str) -> float:
    environment = os.environ | {"PYTHONPATH": str(checkout / "lib"), "LINMEM_STORE": store}
    command = [LINMEM, "assess", ROOT / "book" / "examples" / example]
    start = time.perf_counter()
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    print("| Example | At first | Again | The other checkout |\n|---|--:|--:|--:|")
    for example in "islands.json", "machine.yaml", "corridor.POMDP":
        with tempfile.TemporaryDirectory() as store:
            first, again = (seconds(ROOT, example, store) for _ in range(2))
            others = [seconds(Path(other), example, store) for other in sys.argv[1:2]]
        ratios = "".join(f"{t:.1f} s ({t / first:.1f}× and {t / again:.1f}×)" for t in others)
        print(f"| `{example}` | {first:.1f} s | {again:.1f} s | {ratios} |", flush=True)

"""How these files were made. It must run on the release, with `tests` on the path:

PYTHONPATH=RELEASE/lib:tests python tests/released/second/write.py
"""

import json
import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import jax
import numpy as np
from released import subjects

import linmem
from linmem.runs import checkpoints, entries, plans
from linmem_book.build import recording

HERE = Path(__file__).parent
assert entries.FORMAT == 2
store = Path(tempfile.mkdtemp())
os.environ["LINMEM_STORE"] = str(store)
expected = {"outputs": {}, "entries": {}}


def keep(name, pattern, value):
    (path,) = store.glob(f"runs/{pattern}")
    (HERE / "entries").mkdir(exist_ok=True)
    shutil.move(path, HERE / "entries" / f"{name}.npz")
    numbers = [np.asarray(leaf, float).ravel() for leaf in jax.tree.leaves(value)]
    key = path.name.split(".")[0].rpartition("-")[2]
    expected["entries"][name] = {"key": key, "numbers": np.concatenate(numbers).tolist()}


for name, build in subjects.MODELS.items():
    linmem.save(HERE / "weights" / f"{name}.npz", model := build())
    expected["outputs"][name] = subjects.outputs(model).tolist()

for name, arguments in subjects.SWEEPS.items():
    (experiment,) = plans.experiments(*arguments, **subjects.SIZES)
    (run,) = linmem.sweep(*arguments, **subjects.SIZES)["run"]
    recording.record({f"{name}.{experiment.method_name}": experiment}, "smoke", None, HERE)
    weights = jax.tree.leaves(linmem.train.loops.learnable(run.trained))
    keep(f"{name}_training", "training-*.npz", [weights, run.curve])
    keep(f"{name}_scores", "scores-*.npz", run.estimates)

save, states = checkpoints.Checkpoints.save, []
with (
    mock.patch.object(checkpoints, "SECONDS_BETWEEN_SAVES", 0),
    mock.patch.object(checkpoints.CheckpointFiles, "clear"),
    mock.patch.object(checkpoints.Checkpoints, "save", lambda s, x: states.append(x) or save(s, x)),
):
    linmem.sweep(*subjects.SWEEPS["casino"], **subjects.SIZES)
keep("checkpoint", "*.previous.npz", states[-2])

two = linmem.two_state(0.1)
for function, arguments, options in [
    (linmem.long_run_error, [two, 0.5], {"points": 64}),
    (linmem.error_bounds, [two, 0.0, [0, 1, 1]], {}),
    (linmem.sample, [two, 5], {"key": subjects.KEY}),
    (linmem.evaluate, [two, {}], {"key": subjects.KEY, "sequences": 4, "length": 4}),
    (linmem.fit_linearization, [two], {"key": subjects.KEY, "length": 8, "max_steps": 2}),
]:
    linmem.stored(function)(*arguments, **options)
    keep(function.__name__, f"{function.__name__}-*.npz", function(*arguments, **options))

lines = [
    f' "{part}": {{\n' + ",\n".join(f'  "{k}": {json.dumps(v)}' for k, v in own.items()) + "\n }"
    for part, own in expected.items()
]
(HERE / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")

"""The rooms of the two packages, and what `import linmem` needs."""

import ast
import importlib.metadata
import re
import shutil
import subprocess
import sys

from linmem import files

LIB = files.sources() / "lib"
# Imports point down this list. Rooms on one line may use each other.
ROOMS = [
    ["linmem_book.cli", "linmem_book.__main__"],
    ["linmem_book.build"],
    ["linmem_book"],
    ["linmem"],
    ["linmem.runs"],
    ["linmem.files"],
    ["linmem.analysis"],
    ["linmem.train", "linmem.theory"],
    ["linmem.memory"],
    ["linmem.model"],
    ["linmem.errors", "linmem.progress", "linmem.seeds"],
]
DEPTH = {room: depth for depth, line in enumerate(ROOMS) for room in line}


def depth(module):
    room = ".".join(module.split(".")[:2])
    return DEPTH[room if room in DEPTH else module.partition(".")[0]]


def imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        if isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_down():
    pairs = [
        (".".join(path.relative_to(LIB).with_suffix("").parts), imported)
        for path in LIB.rglob("*.py")
        for imported in imports(path)
        if imported.startswith("linmem")
    ]
    assert len(pairs) > 300
    assert [(module, other) for module, other in pairs if depth(other) < depth(module)] == []


BARE = """
import jax
before = dict(jax.config.values)
import linmem
assert jax.config.values == before
key, hmm = jax.random.key(0), linmem.casino(1)
start = linmem.Predictor(linmem.BayesFilter(hmm), linmem.LinearReadout(2, 6, key=key))
print(linmem.train_predictor(start, hmm, linmem.TrainingConfig.short(1), length=2, key=key).steps)
"""


def test_a_bare_source_folder_needs_only_the_numerical_packages(tmp_path):
    """Python runs without its site-packages, in a folder with links to the six and their needs."""
    shutil.copytree(LIB / "linmem", tmp_path / "linmem")
    waiting = ["jax", "equinox", "optax", "jaxtyping", "numpy", "scipy"]
    while waiting:
        package = importlib.metadata.distribution(waiting.pop())
        waiting += [re.match(r"[\w.-]+", r)[0] for r in package.requires or [] if ";" not in r]
        for name in {file.parts[0] for file in package.files} - {
            "..",
            *(p.name for p in tmp_path.iterdir()),
        }:
            (tmp_path / name).symlink_to(package.locate_file(name))
    done = subprocess.run([sys.executable, "-SE", "-c", BARE], cwd=tmp_path, capture_output=True)
    assert done.stdout == b"[1]\n", done.stderr.decode()
    assert not any((tmp_path / name).exists() for name in ("tqdm", "yaml", "pandas"))

"""What a chapter's outputs depend on besides its cells, and whether we can know all of it.

Python tells `watch` of each file that it opens. It cannot tell what compiled code such as Polars
reads, or another process. So outputs are kept only if the chapter uses nothing of that kind.
"""

import ast
import os
import site
import sysconfig
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import matplotlib

from linmem import files
from linmem.runs.fingerprint import PACKAGE
from linmem_book.build.chapters import Chapter, input_files
from linmem_book.build.contents import BOOK_PACKAGE, content, library, surroundings

# Modules that read files through Python, if at all.
_WATCHED_MODULES = {
    "linmem", "linmem_book", "equinox", "jax", "jaxtyping", "matplotlib", "numpy", "optax",
    "pandas", "scipy", "seaborn", "tqdm", "yaml", "__future__", "abc", "collections", "contextlib",
    "copy", "csv", "dataclasses", "enum", "fractions", "functools", "gzip", "io", "itertools",
    "json", "math", "operator", "pathlib", "pickle", "re", "statistics", "string", "textwrap",
    "time", "typing", "warnings",
}  # fmt: skip
# Their functions that do not, and the ways to run code that we have not seen.
_UNWATCHED_NAMES = {
    "exists", "is_file", "is_dir", "stat", "glob", "rglob", "iterdir", "walk", "mmread",
    "HDFStore", "read_hdf", "read_orc", "read_parquet", "read_spss", "read_sql", "read_sql_query",
    "read_sql_table", "read_clipboard", "__import__", "eval", "exec", "get_ipython",
}  # fmt: skip


def known_beforehand(chapter: Chapter, parameters: dict[str, Any]) -> list:
    """The library, the book's data, the parameters' files, the packages and the working folder."""
    tools = BOOK_PACKAGE / "build", BOOK_PACKAGE / "cli"  # No chapter uses these.
    code = [path for path in library() if path.parent not in tools]
    book = chapter.path.parent.parent / "book"
    data = [*book.glob("*.csv"), *book.glob("examples/*"), *book.glob("records/*/*.json")]
    paths = [*code, *sorted(data), *input_files(chapter.defaults | parameters)]
    return [[content(path) for path in paths], surroundings(), str(chapter.working_folder)]


def were_read(findings: Mapping) -> dict[str, str | None]:
    """The `content` of each file or folder that a chapter read, by its kernel's `findings`."""
    paths = {*findings["paths"], *findings["modules"].values()} - {*findings["searched"]}
    return {str(path): content(path, findings["started"]) for path in _readers_own(paths)}


def doubt(cells: Iterable[str], findings: Mapping) -> str | None:
    """Something by which the cells or the reader's modules may have read more than was seen."""
    own_files = set(_readers_own(findings["modules"].values()))
    own = {name.split(".")[0] for name, f in findings["modules"].items() if Path(f) in own_files}
    try:
        trees = [ast.parse(text) for text in [*cells, *map(Path.read_bytes, own_files)]]
    except (SyntaxError, ValueError, OSError):
        return "code that is not plain Python"
    unwatched = {name for tree in trees for name in _unwatched(tree, own)}
    return ", ".join(sorted(unwatched) + findings["addresses"]) or None


def _unwatched(tree: ast.AST, own_modules: Collection[str]) -> set[str]:
    modules, names = set(), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            modules.add(node.module)
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.Attribute):
            names.add(node.attr)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            names.add(node.func.id)
    packages = {module.split(".")[0] for module in modules}
    return packages.difference(_WATCHED_MODULES, own_modules) | (names & _UNWATCHED_NAMES)


def _readers_own(names: Iterable[str]) -> list[Path]:
    """The paths that belong to no installed package, no cache and not to the system."""
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    caches = [files.store() / "runs", matplotlib.get_cachedir()]
    caches.append(os.environ.get("JAX_COMPILATION_CACHE_DIR") or files.store() / "compiled")
    system = ["/proc", "/sys", os.devnull, "/dev/urandom"]
    others = [
        Path(each).absolute() for each in [PACKAGE, BOOK_PACKAGE, *installed, *caches, *system]
    ]
    paths = (path for path in map(Path, names) if "__pycache__" not in path.parts)
    return [path for path in paths if not any(map(path.is_relative_to, others))]

"""Which earlier statements of a chapter a piece of its code depends on, judged by names alone."""

import ast
import dataclasses
from collections.abc import Collection, Sequence

_FUNCTIONS = ast.FunctionDef, ast.Lambda
_COMPREHENSIONS = ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp


def needed(statements: Sequence[ast.stmt], targets: Collection[int]) -> list[int]:
    """The positions of the `targets`, and of the statements that define or change what they use.

    A statement changes a name if it assigns to an item or an attribute of it, or consists of a
    call to one of its methods, such as `methods.update(...)`. Calls on a module or on `page` only
    show or check things.
    """
    effects = [_Effects.of(statement) for statement in statements]
    unchanging = {"page"}.union(*(each.imports for each in effects))
    chosen = set(targets)
    for target in targets:
        wanted, in_functions, position = set(effects[target].reads), set(), target
        while (position := position - 1) >= 0:
            own = effects[position]
            if wanted & (own.defines | (own.changes - unchanging)):
                chosen.add(position)
                wanted = (wanted - own.defines) | own.reads
                # A function looks its names up when it is called, so later statements count too.
                if not own.reads_later <= in_functions:
                    in_functions |= own.reads_later
                    wanted, position = effects[target].reads | in_functions, target
    return sorted(chosen)


@dataclasses.dataclass
class _Effects(ast.NodeVisitor):
    """What one statement does with the chapter's global names."""

    reads: set[str] = dataclasses.field(default_factory=set)
    reads_later: set[str] = dataclasses.field(default_factory=set)  # Inside a function.
    defines: set[str] = dataclasses.field(default_factory=set)
    changes: set[str] = dataclasses.field(default_factory=set)
    imports: set[str] = dataclasses.field(default_factory=set)

    @staticmethod
    def of(*nodes: ast.AST) -> "_Effects":
        effects = _Effects()
        for node in nodes:
            effects.visit(node)
        return effects

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Store):
            self.defines.add(node.id)
        elif node.id not in self.defines:
            self.reads.add(node.id)

    def visit_alias(self, node: ast.alias) -> None:
        self.imports.add(name := node.asname or node.name.partition(".")[0])
        # `import scipy.optimize` adds to what an earlier `import scipy.linalg` gave.
        self.defines.add(name)
        if "." in node.name and not node.asname:
            self.reads.add(name)

    def visit_arg(self, node: ast.arg) -> None:
        self.defines.add(node.arg)

    def visit_Assign(self, node: ast.Assign) -> None:
        for part in node.value, *node.targets:
            self.visit(part)

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self.reads |= _root(node.target) - self.defines
        self.visit(node.value)
        self.visit(node.target)

    def visit_Expr(self, node: ast.Expr) -> None:
        if isinstance(node.value, ast.Call) and isinstance(node.value.func, ast.Attribute):
            self.changes |= _root(node.value.func)
        self.generic_visit(node)

    def visit_If(self, node: ast.If) -> None:
        """A name that only one branch defines may keep its earlier value."""
        self.visit(node.test)
        first, second = _Effects.of(*node.body), _Effects.of(*node.orelse)
        self.reads |= (first.reads | second.reads | first.defines ^ second.defines) - self.defines
        for field in "reads_later", "defines", "changes", "imports":
            getattr(self, field).update(getattr(first, field), getattr(second, field))

    def generic_visit(self, node: ast.AST) -> None:
        if isinstance(node, ast.Subscript | ast.Attribute) and not isinstance(node.ctx, ast.Load):
            self.changes |= _root(node)
        if not isinstance(node, (*_FUNCTIONS, *_COMPREHENSIONS, ast.ClassDef)):
            return super().generic_visit(node)
        # These have names of their own. A comprehension's loops run before its first part.
        parts = [*getattr(node, "generators", []), *ast.iter_child_nodes(node)]
        if isinstance(node, _FUNCTIONS):
            self.reads |= _Effects.of(*node.args.defaults).reads - self.defines
        inner = _Effects.of(*parts)
        self.reads |= inner.reads - self.defines
        later = inner.reads_later - inner.defines
        self.reads_later |= inner.reads if isinstance(node, _FUNCTIONS) else later
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            self.defines.add(node.name)

    def visit_comprehension(self, node: ast.comprehension) -> None:
        for part in node.iter, node.target, *node.ifs:
            self.visit(part)


def _root(node: ast.expr) -> set[str]:
    """The name at the start of an expression such as `plan[task].seeds`, if it starts with one."""
    while isinstance(node, ast.Subscript | ast.Attribute | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return {node.id} if isinstance(node, ast.Name) else set()

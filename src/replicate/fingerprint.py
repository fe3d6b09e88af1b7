"""A hash of the code behind a result.

The hash covers a function and every definition of this package that it reaches, and nothing
else. So a new loss, a comment, a docstring, an annotation or an error message changes no hash.
It follows ``from replicate... import name``, the only form of import that the package uses.
"""

import ast
import hashlib
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

__all__: list[str] = []

PACKAGE = Path(__file__).parent
# These decide where and whether something is computed, never what comes out.
PLUMBING = {
    "replicate.datasets.storage",
    "replicate.experiments.run",
    "replicate.folders",
    "replicate.progress",
}
# On a CPU, what comes out is as if each of these were its first argument, so it is hashed as that.
WRAPPERS = {"resumable", "kept", "fused", "mixed_precision"}
IGNORED_FIELDS = {"annotation", "returns", "type_comment", "kind", "ctx"}


def fingerprint(*functions: Callable[..., Any], package: Path = PACKAGE) -> str:
    """Sixteen hex digits that change when the code that these functions run changes."""
    pending = [(function.__module__, function.__name__) for function in functions]
    reached: dict[tuple[str, str], str] = {}
    while pending:
        module, name = place = pending.pop()
        if place in reached or module in PLUMBING or module.split(".")[0] != "replicate":
            continue
        reached[place] = ""
        node = _definitions(package, module).get(name)
        if isinstance(node, tuple):
            pending.append(node)
        elif node is not None:
            tokens = list(_tokens(node))
            reached[place] = " ".join(tokens)
            pending += [(module, token[3:]) for token in tokens if token.startswith("id=")]
    return hashlib.sha256("\n".join(sorted(filter(None, reached.values()))).encode()).hexdigest()[
        :16
    ]


@cache
def _definitions(package: Path, module: str) -> dict[str, ast.stmt | tuple[str, str]]:
    """Each top-level name's definition, or the module and name that it is imported from."""
    path = package.joinpath(*module.split(".")[1:])
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    found: dict[str, ast.stmt | tuple[str, str]] = {}
    for node in ast.parse(path.read_bytes()).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            found[node.name] = node
        elif isinstance(node, ast.ImportFrom):
            found |= {a.asname or a.name: (node.module or "", a.name) for a in node.names}
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for part in ast.walk(node):
                if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
                    found[part.id] = node
    return found


def _tokens(node: Any, field: str = "") -> Iterator[str]:
    """The syntax tree as words. Unlike ``ast.dump``, they are the same in every Python."""
    if isinstance(node, list):
        for item in node:
            yield from _tokens(item, field)
    elif isinstance(node, ast.Constant):
        if node.value != "":  # some versions pad f-strings with empty text
            yield f"{field}:{node.value!r}"
    elif isinstance(node, ast.Call) and getattr(node.func, "id", None) in WRAPPERS:
        yield from _tokens(node.args[0], field)
    elif isinstance(node, ast.Raise):
        yield "raise"
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return  # a docstring
    elif isinstance(node, ast.AST):
        yield f"{field}:{type(node).__name__}("
        for name, child in ast.iter_fields(node):
            if name not in IGNORED_FIELDS:
                yield from _tokens(child, name)
        yield ")"
    elif node is not None:
        yield f"{field}={node}"

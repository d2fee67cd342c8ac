"""Copying definitions out of this package's source, with everything that they refer to."""

import ast
import symtable
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files

STANDALONE = "fetchfe._export.standalone"


class Excerpt:
    """Definitions in an order in which they can run, and the imports that they need."""

    def __init__(self) -> None:
        self.definitions: dict[str, str] = {}
        self._imports: dict[str, str] = {}

    @property
    def names(self) -> list[str]:
        return [*self._imports, *self.definitions]

    def add(self, name: str, module: str = STANDALONE) -> str:
        """Copy what the name means in the module, and return the name."""
        if not isinstance(_statements(STANDALONE).get(name), ast.ImportFrom | None):
            module = STANDALONE
        statement = _statements(module).get(name)
        if isinstance(statement, ast.ImportFrom) and str(statement.module).startswith("fetchfe"):
            self.add(name, str(statement.module))
        elif isinstance(statement, ast.ImportFrom):
            self._imports[name] = f"from {statement.module} import {name}"
        elif isinstance(statement, ast.Import):
            self._imports[name] = ast.unparse(statement)
        elif statement is not None:  # or else it is a builtin
            source = _source(module, statement)
            if name not in self.definitions:
                for used in _global_names(symtable.symtable(source, module, "exec")):
                    if used != name:
                        self.add(used, module)
            if self.definitions.setdefault(name, source) != source or name in self._imports:
                raise RuntimeError(
                    f"Two definitions are called {name}. Rename the one in {module}."
                )
        return name

    def imports(self) -> str:
        return "\n".join(sorted(self._imports.values()))


@cache
def _lines(module: str) -> list[str]:
    """Without importing it, which could load Numba."""
    package, _, name = module.rpartition(".")
    with (files(package) / f"{name}.py").open(encoding="utf-8") as source:
        return list(source)


@cache
def _statements(module: str) -> dict[str, ast.stmt]:
    """The statement that binds each of the module's names."""
    bound: dict[str, ast.stmt] = {}
    for statement in ast.parse("".join(_lines(module))).body:
        match statement:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                bound[name] = statement
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                bound[name] = statement
            case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
                bound |= {alias.asname or alias.name: statement for alias in aliases}
    return bound


def _source(module: str, statement: ast.stmt) -> str:
    """A class keeps its decorators. A function loses them, since they declare an operator."""
    lines = _lines(module)
    if not isinstance(statement, ast.ClassDef):
        return "".join(lines[statement.lineno - 1 : statement.end_lineno]).rstrip()
    kept = set(_line_numbers(statement)).difference(*map(_line_numbers, _unused(statement)))
    return "".join(lines[number - 1] for number in sorted(kept)).strip()


def _line_numbers(definition: ast.ClassDef | ast.FunctionDef) -> range:
    """With its decorators, and the blank line before them."""
    first = min(node.lineno for node in (definition, *definition.decorator_list))
    return range(first - 1, int(definition.end_lineno or 0) + 1)


def _unused(kind: ast.ClassDef) -> Iterable[ast.FunctionDef]:
    """Of a state, the methods that its `find` never reaches, which serve a fit or a plan's file."""
    methods = {each.name: each for each in kind.body if isinstance(each, ast.FunctionDef)}
    reached = ["find"] if "State" in map(ast.unparse, kind.bases) else list(methods)
    for name in reached:
        if method := methods.pop(name, None):
            reached += [node.attr for node in ast.walk(method) if isinstance(node, ast.Attribute)]
    return methods.values()


def _global_names(scope: symtable.SymbolTable) -> Iterator[str]:
    yield from sorted(symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global())
    for inner in scope.get_children():
        yield from _global_names(inner)

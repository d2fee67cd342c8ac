"""Numba changes its private parts without notice, so the source keeps to documented ones."""

import ast
from pathlib import Path

import pytest
from numba.core.cpu import CPUTargetOptions
from numba.core.options import TargetOptions

import fetchfe

# The parameters of `numba.jit` in Numba's reference manual.
DOCUMENTED = {
    *("nopython", "nogil", "cache", "forceobj", "parallel", "error_model", "fastmath", "locals"),
    *("boundscheck", "inline", "forceinline"),
}
# Names that no other function takes are refused anywhere, even in a dictionary of options.
PRIVATE = {name for name in set(dir(CPUTargetOptions)) - set(dir(TargetOptions)) if "_" in name}
PRIVATE -= DOCUMENTED
COMPILERS = {"jit", "njit", "cached", "register_jitable"}
MODULES = {"types", "extending", "njit", "jit", "config", "core.event"}


def dotted_names(node):
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [f"{node.module}.{alias.name}" for alias in node.names]
    return [ast.unparse(node)] if isinstance(node, ast.Attribute) else []


def is_public(name):
    if name == "numba.core":  # the start of a longer name, which is judged whole
        return True
    return "._" not in name and any(f"{name}.".startswith(f"numba.{m}.") for m in MODULES)


def private_uses(source):
    found = []
    for node in ast.walk(ast.parse(source)):
        names = [name for name in dotted_names(node) if name.startswith("numba.")]
        found += [name for name in names if not is_public(name)]
        if isinstance(node, ast.Import | ast.ImportFrom) and "numba.core" in names:
            found.append("numba.core")
        if isinstance(node, ast.Call):
            options = {keyword.arg for keyword in node.keywords} - {None}
            compiles = ast.unparse(node.func).split(".")[-1] in COMPILERS
            found += options - DOCUMENTED if compiles else options & PRIVATE
        if isinstance(node, ast.Dict):
            keys = {key.value for key in node.keys if isinstance(key, ast.Constant)}
            found += keys - DOCUMENTED if keys & {"nogil", "error_model"} else keys & PRIVATE
    return found


def test_the_source_uses_only_documented_numba():
    files = Path(fetchfe.__file__).parent.rglob("*.py")
    uses = {str(file): private_uses(file.read_text(encoding="utf-8")) for file in files}
    assert not {file: found for file, found in uses.items() if found}


@pytest.mark.parametrize(
    "source",
    [
        "njit(cache=True, _nrt=False)",
        "numba.njit(debug=True)",
        "OPTIONS = {'_nrt': False}",
        "OPTIONS = {'nogil': True, 'debug': True}",
        "OPTIONS = dict(no_cpython_wrapper=True)",
        "overload(f, jit_options={'no_cfunc_wrapper': True})",
        "from numba.core import cgutils, event",
        "from numba import core",
        "from numba.extending import _Intrinsic",
        "import numba.np.arrayobj",
        "numba.core.cgutils.true_bit",
    ],
)
def test_a_private_use_is_found(source):
    assert private_uses(source)

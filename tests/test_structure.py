"""Imports run one way, and no file reads another's private members."""

import ast
import graphlib

import pytest

from tests.helpers import ROOT

TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text(encoding="utf-8")
    )
    for path in (ROOT / "tfsom").rglob("*.py")
}
LAYERS = [
    {"core"},
    {"som", "glvq", "elm", "langid"},
    {"plots"},
    {"explorer"},
    {"callbacks", "estimators"},
]
NAMED_TUPLE = {"_replace", "_asdict", "_make", "_fields"}


def imports(module):
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in TREES)
        elif isinstance(node, ast.ImportFrom) and node.module in TREES:
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in TREES else node.module for name in names)


def is_private(name):
    return name.startswith("_") and not name.startswith("__") and name not in NAMED_TUPLE


def test_there_is_no_import_cycle():
    graph = {module: set(imports(module)) for module in TREES}
    assert "tfsom.core.base" in graph["tfsom.core.model"]
    graphlib.TopologicalSorter(graph).prepare()


def test_a_folder_imports_only_itself_and_lower_layers():
    level = {folder: number for number, layer in enumerate(LAYERS) for folder in layer}
    for module in TREES.keys() - {"tfsom"}:
        own = module.split(".")[1]
        for other in {name.split(".")[1] for name in imports(module)} - {own}:
            assert level[other] < level[own], f"{module} imports {other}"


@pytest.mark.parametrize("folder", sorted(set().union(*LAYERS)))
def test_private_members_are_read_only_by_their_own_object(folder):
    """Or, in a method, by another object that `type(self)` has just made."""
    found = []
    for module in (name for name in TREES if name.startswith(f"tfsom.{folder}")):
        nodes = list(ast.walk(TREES[module]))
        made = (n for n in nodes if isinstance(n, ast.Assign) and "type(self)(" in ast.unparse(n))
        owners = {"self", "cls", "super()", *(ast.unparse(node.targets[0]) for node in made)}
        for node in nodes:
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) not in owners:
                found += [(module, ast.unparse(node))] * is_private(node.attr)
            elif isinstance(node, ast.ImportFrom):
                found += [(module, alias.name) for alias in node.names if is_private(alias.name)]
    assert not found

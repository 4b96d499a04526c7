"""The imports follow the layers that docs/development.md lists."""

import ast
import re
from importlib.util import resolve_name

from tests.harness import ROOT

DOCS = (ROOT / "docs" / "development.md").read_text(encoding="utf-8")
PACKAGE = "ppocr.training"
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).replace(".__init__", ""): path
    for path in (ROOT / "ppocr").rglob("*.py")
}


def imports_of(module):
    """The project's modules that it imports, at its top or inside a function."""
    path = SOURCES[module]
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in SOURCES)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names = (f"{base}.{alias.name}" for alias in node.names)
            yield from (name if name in SOURCES else base for name in names if base in SOURCES)


IMPORTS = {module: set(imports_of(module)) - {module} for module in SOURCES}
TRAINER = sorted(module for module in SOURCES if module.startswith(f"{PACKAGE}.") and SOURCES[module].stat().st_size)


def documented_rows():
    table = DOCS.partition("| In `ppocr/training/` |")[2].partition("\n\n")[0]
    cells = [line.split("|")[1] for line in table.splitlines()[2:]]
    return {
        f"{PACKAGE}.{re.sub(r'(/|.py)$', '', name).replace('/', '.')}": row
        for row, cell in enumerate(cells)
        for name in re.findall("`(.+?)`", cell)
    }


def test_a_module_imports_only_from_its_own_folder_and_from_rows_below():
    rows = documented_rows()

    def entry_of(module):
        if module.endswith(".options"):  # each folder's own belongs to the schema
            return f"{PACKAGE}.options"
        entry = max((entry for entry in rows if f"{module}.".startswith(f"{entry}.")), key=len, default=None)
        assert entry, f"give {module} a row in docs/development.md"
        return entry

    pairs = [(module, other) for module in TRAINER for other in IMPORTS[module] if other in TRAINER]
    assert len(pairs) > len(TRAINER) and set(map(entry_of, TRAINER)) == set(rows)
    crossing = [pair for pair in pairs if entry_of(pair[0]) != entry_of(pair[1])]
    assert [(module, other) for module, other in crossing if rows[entry_of(module)] >= rows[entry_of(other)]] == []


def test_no_modules_import_each_other_by_any_path():
    left = set(SOURCES)
    while settled := {module for module in left if not IMPORTS[module] & left}:
        left -= settled
    assert sorted(left) == []


def package_rows():
    """The row of each package of `ppocr` in the table of the layout. The components share the last."""
    table = DOCS.partition("| Path | Job |")[2].partition("\n\n")[0]
    cells = [line.split("|")[1] for line in table.splitlines()[2:]]
    return {name: row for row, cell in enumerate(cells) for name in re.findall(r"`ppocr/(\w+)(?:/|\.py)`", cell)}


def test_a_package_imports_only_from_the_packages_below_it():
    rows = package_rows()
    package_of = {module: module.split(".")[1] for module in SOURCES if "." in module}
    assert set(package_of.values()) == set(rows)
    assert rows["commands"] < rows["pipeline"] < rows["inference"] < rows["training"] < rows["modeling"]
    for module, package in package_of.items():
        for other in IMPORTS[module] & package_of.keys():
            are_components = rows[package] == rows[package_of[other]] == rows["modeling"]
            assert package == package_of[other] or are_components or rows[package] < rows[package_of[other]], (
                module,
                other,
            )


def test_the_trainer_imports_nothing_outside_itself():
    """It is vendored, and looks the host's components up by name, in compat/host.py."""
    assert [(module, other) for module in TRAINER for other in IMPORTS[module] if not other.startswith(PACKAGE)] == []

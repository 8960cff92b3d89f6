"""The source keeps its naming rules, the tests mirror it, and the architecture names real files."""

import ast
import re
from collections import Counter

import pytest

from fixtures.desktop import ROOT

SOURCE = ROOT / "src/deskhand"
MODULES = sorted(SOURCE.rglob("*.py"))


def test_a_class_name_occurs_once():
    trees = [ast.parse(module.read_bytes()) for module in MODULES]
    classes = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    counts = Counter(node.name.lstrip("_") for node in classes)
    assert "Run" in counts
    assert [name for name, count in counts.items() if count > 1] == []


def test_a_module_is_named_for_the_thing_that_it_holds():
    names = {part for module in MODULES for part in module.relative_to(SOURCE).with_suffix("").parts}
    assert "loop" in names
    assert [name for name in names if re.search(r"ing$|utils|helpers|manager", name)] == []


def test_each_folder_of_tests_is_a_package_of_the_source():
    folders = {test.parent.relative_to(ROOT / "tests") for test in (ROOT / "tests").rglob("test_*.py")}
    others = {folder.as_posix() for folder in folders if not (SOURCE / folder / "__init__.py").exists()}
    assert others == {"packaging", "stored"}  # the single file, and a home that the first release wrote


def test_the_architecture_names_only_files_that_exist():
    named = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs/architecture.md").read_text("utf-8"))
    assert len(named) > 50
    assert [path for path in named if not (SOURCE / path).exists() and not (ROOT / path).exists()] == []


@pytest.mark.parametrize(
    ("folder", "others"), [("tests", "benchmarks"), ("benchmarks", "tests"), ("fixtures", "tests|benchmarks")]
)
def test_tests_and_benchmarks_share_only_the_fixtures(folder, others):
    imports = re.compile(rf"^\s*(from|import) ({others})\b", re.MULTILINE)
    assert [file for file in (ROOT / folder).rglob("*.py") if imports.search(file.read_text("utf-8"))] == []

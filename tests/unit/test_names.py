"""The names in the source."""

import ast
from collections import Counter

from tests.lab.api import ROOT


def test_no_public_type_name_is_defined_twice():
    modules = [ast.parse(path.read_text()) for path in (ROOT / "wslddp").rglob("*.py")]
    names = Counter(node.name for module in modules for node in module.body if isinstance(node, ast.ClassDef))
    assert [name for name, times in names.items() if times > 1 and not name.startswith("_")] == []

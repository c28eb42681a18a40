"""The manual is checked against the code wherever a program can do that."""

import ast
import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md"), ROOT / "patches/README.md"]


def test_the_generated_pages_are_current():
    pages = runpy.run_path(str(ROOT / "scripts/generate_docs.py"))["pages"]()
    assert [path.name for path, text in pages.items() if path.read_text() != text] == [], "run scripts/generate_docs.py"


def test_every_error_identifier_is_documented():
    trees = [ast.parse(path.read_text()) for folder in ("joinctl", "phases") for path in (ROOT / folder).rglob("*.py")]
    keywords = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.keyword))
    codes = {node.value.value for node in keywords if node.arg == "code" and isinstance(node.value, ast.Constant)}
    documented = set(re.findall(r"`([A-Z][\w-]+)", "".join(page.read_text() for page in PAGES)))
    assert "WrongPin" in codes
    assert codes - documented == set()


def test_links_lead_somewhere():
    links = [(page, target) for page in PAGES for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert links
    assert [(page.name, target) for page, target in links if not (page.parent / target).exists()] == []

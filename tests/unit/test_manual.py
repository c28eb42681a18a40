"""The manual is checked against the code wherever a program can do that. tests/e2e/reader.py runs its commands."""

import ast
import re
import runpy
import shlex
from functools import cache
from pathlib import Path

import pytest
import typer

from joinctl.cli import app, arguments, explain, topics
from joinctl.errors import InputError
from tests import manual

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "patches/README.md", ROOT / "ansible/README.md"]


@cache
def sources():
    return [ast.parse(path.read_text()) for top in ("joinctl", "phases") for path in (ROOT / top).rglob("*.py")]


@cache
def program():
    """The real command line, whose commands do nothing but check a phase's name."""
    root = typer.main.get_command(app.build())
    for command in arguments._commands(root):

        def check(command=command, words=None, **_):
            if words and words[0] == "phase":
                assert re.search(rf"(?m)^  {'/'.join(words[1:3]).removesuffix('/all')}\b", command.help), words

        command.callback = check
    return root


def refused(commands):
    """Those that the parser does not take."""
    found = []
    for command in commands:
        words = shlex.split(re.split(r" (?:[>|#]|&&)", command.replace("\\\n", ""))[0].split('"$(')[0])
        try:
            arguments.invoke(program(), words[1:] + ["value"] * command.count('"$('))
        except InputError as error:
            found.append(f"{command}: {error}")
    return found


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_generated_pages_are_current():
    pages = runpy.run_path(str(ROOT / "scripts/generate_docs.py"))["pages"]()
    assert [path.name for path, text in pages.items() if path.read_text() != text] == [], "run scripts/generate_docs.py"


def test_every_identifier_has_one_entry_and_every_entry_an_identifier():
    nodes = [node for tree in sources() for node in ast.walk(tree)]
    codes = [node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == "code"]
    codes = {code.value for code in codes if isinstance(code, ast.Constant) and code.value}
    entries = explain.entries()
    assert "WrongPin" in codes
    assert {code for code in codes if sum(bool(re.fullmatch(each.pattern, code)) for each in entries) != 1} == set()
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    words = set(re.findall(r"\w+", " ".join([*texts, (ROOT / "scripts/shipping/launcher.sh").read_text()])))
    assert [each.identifier for each in entries if each.identifier.partition("-")[0] not in words] == []


def test_links_lead_to_a_file_and_its_heading():
    links = [(page, target) for page in PAGES for target in re.findall(r"\]\((?!http)([^)]+)", prose(page))]
    broken = []
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append((page.name, link))
    assert (len(links) > 100, broken) == (True, [])


def test_the_contents_list_every_page():
    listed = set(re.findall(r"\]\((\w+/[^)#]+)", (manual.DOCS / "README.md").read_text()))
    assert listed == {str(page.relative_to(manual.DOCS)) for page in manual.DOCS.glob("*/*.md")}


@pytest.mark.parametrize("page", manual.GUIDES)
def test_a_tasks_page_is_followed_by_a_test_and_its_commands_parse(page):
    tests = "".join(path.read_text() for path in (ROOT / "tests/e2e").glob("test_*.py"))
    assert re.search(rf'(reading\([\w.]+, |PAGE = )"{page}"', tests)
    commands = [step.command for step in manual.steps(page)]
    assert commands
    assert refused(each for each in commands if each.startswith("joinctl ")) == []


def test_output_that_a_command_did_not_print_is_found():
    step = manual.Step("", 0, ("cp1",), "joinctl status", "3 nodes are\nReady\n...\nNothing to do.\n")
    assert step.lacking("12 nodes are Ready\netcd is whole\nNothing to do.\n") == []
    assert step.lacking("Nothing to do.\n3 nodes are Ready\n") == ["Nothing to do.\n"]


def test_every_command_has_an_example_that_parses_and_a_page():
    def leaves(command, name):
        below = getattr(command, "commands", {})
        return [each for word in below for each in leaves(below[word], f"{name} {word}".strip())] or [name]

    names = leaves(program(), "")
    assert [name for name in names if len(topics.examples(name)) != 1] == []
    assert refused(example for name in names for example in topics.examples(name)) == []
    assert [name for name in names if not (manual.DOCS / topics.pages(name)[0]).is_file()] == []


def messages():
    """The source's strings but its docstrings, with {} for each value that is put in."""
    for tree in sources():
        nodes = list(ast.walk(tree))
        others = {node.value for node in nodes if isinstance(node, ast.Expr)}
        others |= {part for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
        for node in (node for node in nodes if node not in others):
            if isinstance(node, ast.JoinedStr):
                yield "".join(each.value if isinstance(each, ast.Constant) else "{}" for each in node.values)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value


def test_every_command_in_a_message_or_on_a_page_parses():
    """So a fix names all that its command needs. One whose command or phase is put in cannot be tried."""
    pages = [page for page in PAGES if page.name not in ("commands.md", "architecture.md")]
    texts = [*messages(), *(" ".join(prose(page).split()) for page in pages)]
    told = {command for text in texts for command in re.findall(r"`(joinctl [^`]+)`", text)}
    whole = {each for each in told if not re.match(r"joinctl (\w+ )?(\{|COMMAND)|.* phase .*(\{|NAME)|.* --help", each)}
    assert len(whole) > 80
    assert "\n".join(refused(sorted(whole))) == ""
    assert len(refused(["joinctl patches dif", "joinctl etcd snapshot --with-pki", "joinctl apply --config"])) == 3

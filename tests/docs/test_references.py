"""What the manual names is there."""

import ast
import importlib
import pkgutil
import re

import pytest
import typer.main

from foldline.cli import app
from scripts.write_reference import pages
from tests.docs.manual import GENERATED, PAGES, ROOT, blocks, mentions, prose, text_of


def _anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def _command(words):
    """The command that the words begin with, and its name."""
    found, name = typer.main.get_command(app), []
    while hasattr(found, "commands") and words[len(name) :]:
        name.append(words[len(name)])
        found = found.commands[name[-1]]
    return found, " ".join(name)


def _flags(command):
    return {flag for each in command.params for flag in (*each.opts, *each.secondary_opts) if flag[0] == "-"}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), file
        assert not anchor or anchor in _anchors(target), f"{file}#{anchor}"


@pytest.mark.parametrize("page", PAGES)
def test_commands_have_the_flags_that_they_are_given(page):
    for line in mentions(page):
        assert set(re.findall(r"--[a-z-]+", line)) <= _flags(_command(line.split())[0]), line


@pytest.mark.parametrize("page", PAGES)
def test_files_and_imports_that_are_named_exist(page):
    text = text_of(page)
    scripts = [f"{name.replace('.', '/')}.py" for name in re.findall(r"-m (scripts(?:\.\w+)+)", text)]
    for file in scripts + re.findall(r"(?<![\w/])(?:scripts|examples|tests|foldline)/[\w/]+\.\w+", text):
        assert (ROOT / file).exists(), file
    for block in blocks(page, "python"):
        for node in ast.parse(block).body:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("foldline"):
                exec(ast.unparse(node), {})


def test_the_readme_lists_every_page_and_the_pages_every_command():
    assert [page for page in PAGES[1:] if f"]({page})" not in text_of("README.md")] == []
    top = typer.main.get_command(app).commands
    names = {f"{name} {sub}".strip() for name in top for sub in getattr(top[name], "commands", [""])}
    written = [page for page in PAGES if page not in GENERATED]
    assert names <= {_command(line.split())[1] for page in written for line in mentions(page)}


def test_the_generated_pages_are_up_to_date():
    assert {page: text_of(page) for page in GENERATED} == pages(), "Run python -m scripts.write_reference"


@pytest.mark.parametrize("page", PAGES)
def test_folders_and_dotted_names_that_are_named_exist(page):
    for folder in re.findall(r"`((?:scripts|examples|tests|foldline)/[\w/]+/)`", prose(page)):
        assert (ROOT / folder).is_dir(), folder
    for name in re.findall(r"`(foldline(?:\.\w+)+)", prose(page)):
        pkgutil.resolve_name(name)


def test_the_pages_that_the_code_names_exist():
    folders = ("foldline", "scripts", "examples", "tests")
    files = [
        path for folder in folders for path in (ROOT / folder).rglob("*") if path.suffix in (".py", ".toml")
    ]
    named = {page for path in files for page in re.findall(r"docs/[\w-]+\.md", path.read_text("utf-8"))}
    assert named and named <= set(PAGES)


@pytest.mark.parametrize("script", sorted(path.stem for path in (ROOT / "scripts").glob("[a-z]*.py")))
def test_each_script_loads_as_a_module(script):
    assert importlib.import_module(f"scripts.{script}").__doc__

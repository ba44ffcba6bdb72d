"""The README and the pages under docs/, as a reader copies from them."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))]

GENERATED = ["docs/recipe-keys.md", "docs/commands.md"]

_FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def prose(page):
    return _FENCED.sub("", text_of(page))


def blocks(page, language):
    """Blocks in `sh` hold commands to type. Those with no language hold usage lines and output."""
    return [body for named, body in _FENCED.findall(text_of(page)) if named == language]


def commands(page):
    """The arguments of each `foldline` command to type."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    split = (shlex.split(line, comments=True) for line in lines)
    return [words[words.index("foldline") + 1 :] for words in split if "foldline" in words]


def mentions(page):
    """Every `foldline` command on a page as text, with usage lines and those in a sentence."""
    usage = re.sub(r"\n +", " ", "".join(blocks(page, "")))
    found = re.findall(r"^foldline (.*)", usage, re.MULTILINE) + re.findall("`foldline (.*?)`", prose(page))
    return found + [shlex.join(words) for words in commands(page)]


def run_python(page, changes=(), skip=0):
    """Run a page's Python blocks, each by itself, with each `(old, new)` change. Gives their names."""
    names = {}
    for block in blocks(page, "python")[skip:]:
        for old, new in changes:
            block = block.replace(old, new)
        exec(compile(block, page, "exec"), own := {})
        names |= own
    return names

"""Filling a prompt template for one clip."""

import re

import numpy as np

from foldline.craft.vace.settings import SLOT, VARIED, VaceSettings

_OBJECTS = re.compile(r"\b(t-shirt|shirt|shorts|towel|napkin|cloth|fabric|rope|cable)\b", re.IGNORECASE)


def draw_prompt(settings: VaceSettings, rng: np.random.Generator, task: str, thing: str, views: int) -> str:
    """`task` is the episode's instruction, `thing` its object if known, and `views` how many are tiled."""
    # One number for each list, even an empty one, so that filling a list leaves the others' draws alone.
    first, *draws = rng.random(1 + len(VARIED))
    named = _OBJECTS.search(task)
    words = {
        "task": task.strip().rstrip(".!"),
        "object": settings.object or thing or (named[0].lower() if named else "object"),
        "views": f"The screen is split into {views} views of the same scene at the same moment."
        if views > 1
        else "",
    }
    for (slot, key), draw in zip(VARIED.items(), draws, strict=True):
        words[slot] = _pick(getattr(settings, key), draw)
    sentences = re.split(r"(?<=[.!?])\s+", _pick(settings.prompts, first))
    whole = [text for text in sentences if all(words[slot] for slot in SLOT.findall(text))]
    # A template of one sentence says more with a gap in it than it would if it were left out.
    filled = SLOT.sub(lambda slot: words[slot[1]], " ".join(whole or sentences))
    return " ".join(filled.split())


def _pick(phrases: tuple[str, ...], draw: float) -> str:
    return phrases[int(draw * len(phrases))].strip() if phrases else ""

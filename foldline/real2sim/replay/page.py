"""The page on which a user decides whether to trust the twin. It needs no server and no network."""

import base64
import hashlib
from collections.abc import Mapping
from pathlib import Path

import jinja2

from foldline.alignment.wording import counted
from foldline.real2sim.replay.record import PAGE, EpisodeReplay, Series, TwinReplay
from foldline.sim1.tasks import REASONS

MOST_EMBEDDED = 40 * 2**20
"""Bytes of video that go into the page itself. With more, it plays the files beside it."""

_TEMPLATES = Path(__file__).with_name("templates")


def write_page(replay: TwinReplay, heights: Mapping[str, int], folder: Path) -> None:
    """Write it in `folder`, which holds the videos. `heights` are each camera's pixels in those."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"counted": counted, "figure": _figure, "curve": _curve, "spans": _spans}
    videos = [episode.video for episode in replay.episodes if episode.video]
    embedded = sum((folder / video).stat().st_size for video in videos) <= MOST_EMBEDDED
    script = (_TEMPLATES / "player.js").read_text(encoding="utf-8")
    page = templates.get_template("page.html").render(
        r=replay,
        heights=heights,
        reasons=REASONS,
        sources={video: _inline(folder / video) if embedded else video for video in videos},
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    (folder / PAGE).write_text(page, encoding="utf-8", errors="replace", newline="\n")


def _inline(path: Path) -> str:
    return f"data:video/webm;base64,{base64.b64encode(path.read_bytes()).decode()}"


def _figure(value: float | None) -> str:
    return "\N{EN DASH}" if value is None else f"{value:.2f}"


def _curve(series: Series) -> str:
    """An SVG path in a box of 100 by 100, with a gap wherever the overlap is unknown."""
    steps, drawing = [], False
    for number, value in enumerate(series):
        if value is not None:
            point = f"{100 * number / max(len(series) - 1, 1):.2f} {100 * (1 - value):.1f}"
            steps.append(f"L{point}" if drawing else f"M{point}h0")
        drawing = value is not None
    return "".join(steps)


def _spans(episode: EpisodeReplay) -> list[tuple[float, float]]:
    """Where each contact begins in that box, and its width."""
    scale = 100 / max(episode.rows[-1], 1)
    return [(round(c.first * scale, 2), round((c.last - c.first) * scale, 2)) for c in episode.contacts]

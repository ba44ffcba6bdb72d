"""Restyling clips of any length, size and number with a loaded pipeline."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldline.craft.backend import Brief, Painting
from foldline.craft.clip import Clip
from foldline.craft.compute import limited_threads
from foldline.craft.vace.canvas import Canvas, Picture, Tile, resized
from foldline.craft.vace.chunks import plan_chunks
from foldline.craft.vace.edges import control_edges
from foldline.craft.vace.pipeline import generate
from foldline.craft.vace.prompts import draw_prompt
from foldline.craft.vace.references import References
from foldline.craft.vace.settings import VaceSettings
from foldline.datasets.episode import Scalar


@dataclass(frozen=True, kw_only=True, eq=False)
class VacePainter:
    """Frame n out belongs to frame n in."""

    pipeline: Any
    settings: VaceSettings
    references: References

    def __call__(self, clips: Mapping[str, Clip], brief: Brief) -> Painting:
        if len({len(clip.rgb) for clip in clips.values()}) != 1:
            raise ValueError("there must be at least one clip, and all must have the same number of frames")
        groups = [clips] if self.settings.views == "together" else [{key: clips[key]} for key in clips]
        words, choice, noise = np.random.default_rng(brief.seed).spawn(3)
        prompt = draw_prompt(self.settings, words, brief.task, brief.thing, len(groups[0]))
        source, pictures = self.references.draw(list(clips), choice)
        videos: dict[str, Picture] = {}
        with limited_threads(brief.threads):
            for group in groups:
                videos |= self._paint(group, pictures, prompt, noise)
        provenance: dict[str, Scalar] = {"prompt": prompt}
        return Painting(
            videos=videos, provenance=provenance | ({"reference_frame": source} if source else {})
        )

    def _paint(
        self,
        clips: Mapping[str, Clip],
        pictures: Mapping[str, Picture],
        prompt: str,
        rng: np.random.Generator,
    ) -> dict[str, Picture]:
        settings = self.settings
        sizes = {key: (clip.rgb.shape[1], clip.rgb.shape[2]) for key, clip in clips.items()}
        canvas = Canvas.fit(sizes, settings.resolution)
        tiles, drawn = canvas.tiles, canvas.covered()
        reference = canvas.join({k: _cropped(pictures[k], tiles[k]) for k in tiles}) if pictures else None
        videos = {key: np.empty(clip.rgb.shape, np.uint8) for key, clip in clips.items()}
        before: list[Picture] = []
        for chunk in plan_chunks(len(next(iter(videos.values()))), settings.chunk_frames, settings.overlap):
            rows = range(chunk.start + chunk.kept, chunk.stop)
            control = before + [
                canvas.join(
                    {k: control_edges(clips[k], n, t.height, t.width, settings) for k, t in tiles.items()}
                )
                for n in rows
            ]
            frames = generate(
                self.pipeline,
                settings,
                control=control + control[-1:] * (chunk.padded - len(control)),
                masks=[np.zeros_like(drawn)] * chunk.kept + [drawn] * (chunk.padded - chunk.kept),
                reference=reference,
                prompt=prompt,
                seed=int(rng.integers(2**63)),
            )
            fresh = frames[chunk.kept : len(control)]
            for row, frame in zip(rows, fresh, strict=True):
                for key, tile in tiles.items():
                    videos[key][row] = resized(tile.of(frame), *sizes[key])
            before = [*before, *fresh][-settings.overlap :]
        return videos


def _cropped(picture: Picture, tile: Tile) -> Picture:
    """The middle of a reference picture, in the tile's shape and size."""
    height, width = picture.shape[:2]
    scale = min(height / tile.height, width / tile.width)
    down, across = max(round(tile.height * scale), 1), max(round(tile.width * scale), 1)
    top, left = (height - down) // 2, (width - across) // 2
    return resized(picture[top : top + down, left : left + across], tile.height, tile.width)

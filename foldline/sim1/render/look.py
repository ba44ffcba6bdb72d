"""The one look that an attempt draws from the recipe's `[look]`."""

import enum
import re
import zlib
from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np
from PIL import ImageColor
from pydantic import Field

from foldline.settings import Settings, draw
from foldline.sim1.render.clutter import ClutterItem, draw_things
from foldline.sim1.render.look_settings import (
    Back,
    Background,
    Edge,
    Fabric,
    LookSettings,
    Quality,
    Surface,
    Weave,
)
from foldline.sim1.render.palettes import Colour, choose, draw_colour, from_palette, rgb
from foldline.sim1.render.photos import Photo, PhotoSet, SurfacePhoto
from foldline.sim1.render.viewpoint import Mounted, Viewpoint, draw_viewpoint


class Stream(enum.IntEnum):
    """What follows from a look's `texture_seed`. Each has its own numbers, so that one changes no other."""

    FABRIC = 0
    TABLE = 1
    ROOM = 2
    KINDS = 3
    PHOTOS = 4
    FILL = 5
    CLUTTER = 6
    FLOOR_CLUTTER = 7
    VIEWPOINT = 8
    WRINKLES = 9
    FINISH = 10
    RANDOMISED = 11


class Fill(Settings):
    """A light that casts no shadows."""

    strength: float
    azimuth_deg: float
    elevation_deg: float
    colour: Colour


class Look(Settings):
    """One attempt's appearance, with the meanings of `LookSettings`. Its textures follow from it alone."""

    fabric: Fabric
    fabric_colour: Colour
    pattern_colours: tuple[Colour, Colour]
    pattern_size: float
    table: Surface
    table_colour: Colour
    background_colour: Colour
    arm_colour: Colour | None
    finger_colour: Colour | None
    light_azimuth_deg: float
    light_elevation_deg: float
    light_strength: float
    ambient: float
    light_warmth: float
    texture_seed: int
    link_colours: dict[str, Colour] = Field(default_factory=dict)
    weave: Weave = "fine"
    fabric_edge: Edge = "hem"
    fabric_back: Back = "faded"
    back_colour: Colour | None = None
    background: Background = "plain"
    fabric_photo: SurfacePhoto | None = None
    table_photo: SurfacePhoto | None = None
    background_photo: SurfacePhoto | None = None
    back_photo: SurfacePhoto | None = None
    surround_photo: SurfacePhoto | None = None
    surround_centre: tuple[float, float, float] = (0, 0, 0.4)
    surround_radius: float = 2.0
    quality: Quality = "fast"
    light_softness_deg: float = 1.0
    occlusion: float = 0.0
    sheen: float = 0.0
    wrinkles: float = 0.0
    table_gloss: float = 0.15
    randomised: bool = False
    """Whether it is of `randomised_share`. Cameras then show the drawn room, and not their backgrounds."""
    fill: Fill | None = None
    clutter: tuple[ClutterItem, ...] = ()
    watched_from: tuple[tuple[float, float, float], ...] = ()
    """m in the table frame: about where the fixed cameras are, from which no clutter may hide the object."""
    viewpoints: dict[str, Viewpoint] = Field(default_factory=dict)
    """By feature key, the cameras that are not a pinhole in its usual place."""

    @property
    def towards_light(self) -> tuple[float, float, float]:
        """The unit vector from the scene to the light, in the world frame."""
        return direction(self.light_azimuth_deg, self.light_elevation_deg)

    def random_numbers(self, stream: Stream, *more: int) -> np.random.Generator:
        """The generator for one part of this look."""
        return np.random.default_rng([self.texture_seed, int(stream), *more])


def direction(azimuth_deg: float, elevation_deg: float) -> tuple[float, float, float]:
    """A unit vector in the world frame."""
    azimuth, elevation = np.radians([azimuth_deg, elevation_deg])
    return np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)


_FINISH = ("light_softness_deg", "occlusion", "sheen", "wrinkles", "table_gloss")
_KEPT = {"quality", "arm_colours", "finger_colours", "link_colours", "fixed_cameras", "wrist_cameras"}
_OF_THE_OBJECT = (
    *("fabric", "fabric_colour", "pattern_colours", "pattern_size", "weave", "fabric_edge"),
    *("fabric_back", "back_colour", "fabric_photo", "back_photo"),
)
_ENGLISH = {"the", "it", "and", "fold", "towel", "cloth", "rope", "shirt"}
_APPEARANCES = (
    *ImageColor.colormap,
    *("colo", "dark", "light", "pale", "bright", "cream", "lilac", "amber", "burgundy", "mint", "rainbow"),
    *("plain", "pattern", "print", "strip", "check", "chequ", "plaid", "tartan", "gingham", "dot", "spot"),
    *("polka", "flor", "flower", "denim", "logo"),
)
ANYTHING = {
    **{
        key: get_args(kind)
        for key, kind in {"weave": Weave, "fabric_edge": Edge, "fabric_back": Back}.items()
    },
    **{"table": get_args(Surface), "background": get_args(Background)},
    **{"clutter": (0, 5), "fill_strength": (0, 0.3), "light_elevation_deg": (35, 85)},
}
_GROUND = (0, 1), (0.1, 0.8), (0.45, 0.95)
_TABLE_HSV = {
    "wood": ((0.06, 0.1), (0.3, 0.55), (0.5, 0.85)),
    "laminate": ((0, 1), (0, 0.08), (0.55, 0.88)),
    "stone": ((0.05, 0.65), (0, 0.12), (0.3, 0.6)),
    "planks": ((0.05, 0.1), (0.3, 0.6), (0.4, 0.8)),
    "marble": ((0.05, 0.65), (0, 0.06), (0.75, 0.92)),
    "tiles": ((0, 1), (0, 0.3), (0.55, 0.9)),
    "mat": ((0.35, 0.62), (0.4, 0.8), (0.25, 0.5)),
    "steel": ((0.55, 0.62), (0, 0.06), (0.5, 0.72)),
}


def draw_look(
    settings: LookSettings,
    rng: np.random.Generator,
    photo_set: PhotoSet | None = None,
    cameras: Mapping[str, Mounted] | None = None,
) -> Look:
    """Draw one look. It always takes as many numbers from `rng`, so fixing one setting moves no other.

    `photo_set` has the photos that `settings` names. `cameras`, by feature key, each get a viewpoint.
    """
    look = _draw_colours_and_light(settings, rng)
    kinds, photos, photo_set = (
        look.random_numbers(Stream.KINDS),
        look.random_numbers(Stream.PHOTOS),
        photo_set or PhotoSet(),
    )
    back, back_colour = (
        choose(kinds, settings.fabric_back),
        draw_colour(kinds, settings.back_colours, *_GROUND),
    )
    palette, finish = settings.clutter_colours, look.random_numbers(Stream.FINISH)
    more = {
        "weave": choose(kinds, settings.weave),
        "fabric_edge": choose(kinds, settings.fabric_edge),
        "fabric_back": back,
        "back_colour": back_colour if back == "plain" else None,
        "background": choose(kinds, settings.background),
        "fabric_photo": _paste(settings, "fabric", photo_set.fabric_photos, photos),
        "table_photo": _paste(settings, "table", photo_set.table_photos, photos),
        "background_photo": _paste(settings, "background", photo_set.background_photos, photos),
        "back_photo": _paste(settings, "back", photo_set.back_photos, photos),
        "surround_photo": _paste(settings, "surround", photo_set.surround_photos, photos),
        **settings.model_dump(include={"quality", "surround_centre", "surround_radius"}),
        **{key: draw(finish, getattr(settings, key)) for key in _FINISH},
        "fill": _draw_fill(settings, look.random_numbers(Stream.FILL)),
        "clutter": (
            *draw_things(
                look.random_numbers(Stream.CLUTTER), settings.clutter, settings.clutter_size, palette
            ),
            *draw_things(look.random_numbers(Stream.FLOOR_CLUTTER), settings.floor_clutter, None, palette),
        ),
        "viewpoints": _draw_viewpoints(settings, look, cameras or {}),
    }
    if not more["fabric_photo"]:  # A back belongs to the photo of its front.
        more["back_photo"] = None
    look = look.model_copy(update=more)
    return look.model_copy(update={"watched_from": _eyes(look, cameras or {})}) if look.clutter else look


def randomised_look(
    settings: LookSettings, usual: Look, cameras: Mapping[str, Mounted] | None = None, instruction: str = ""
) -> Look | None:
    """For `randomised_share` of the `usual` looks, another scene round the same robot.

    The object stays as it is if the `instruction` may say how it looks, since that would become untrue.
    """
    rng = usual.random_numbers(Stream.RANDOMISED)
    if rng.random() >= settings.randomised_share:
        return None
    anything = LookSettings.model_validate(settings.model_dump(include=_KEPT) | ANYTHING)
    own = {} if _is_neutral(instruction) else {key: getattr(usual, key) for key in _OF_THE_OBJECT}
    return draw_look(anything, rng, cameras=cameras).model_copy(update=own | {"randomised": True})


def _is_neutral(instruction: str) -> bool:
    """Whether it is surely English, and has no word for a colour or a pattern."""
    words = set(re.findall(r"[^\W\d_]+", instruction.lower()))
    english = not words or (instruction.isascii() and bool(words & _ENGLISH))
    return english and not any(word.startswith(_APPEARANCES) for word in words)


def _draw_colours_and_light(settings: LookSettings, rng: np.random.Generator) -> Look:
    table = choose(rng, settings.table)
    ground = draw_colour(rng, settings.fabric_colours, *_GROUND)
    is_pale = np.dot(ground, (0.3, 0.59, 0.11)) > 0.55
    ink = ((0, 1), (0.5, 0.9), (0.25, 0.55)) if is_pale else ((0, 1), (0, 0.3), (0.85, 0.97))
    first = draw_colour(rng, settings.pattern_colours, *ink)
    others = [text for text in settings.pattern_colours if rgb(text) != first] or settings.pattern_colours
    return Look(
        fabric=choose(rng, settings.fabric),
        fabric_colour=ground,
        pattern_colours=(first, draw_colour(rng, others, *ink)),
        pattern_size=draw(rng, settings.pattern_size),
        table=table,
        table_colour=draw_colour(rng, settings.table_colours, *_TABLE_HSV[table]),
        background_colour=draw_colour(rng, settings.background_colours, (0, 1), (0, 0.15), (0.45, 0.85)),
        arm_colour=from_palette(rng, settings.arm_colours),
        finger_colour=from_palette(rng, settings.finger_colours),
        link_colours={link: rgb(text) for link, text in settings.link_colours.items()},
        light_azimuth_deg=draw(rng, settings.light_azimuth_deg),
        light_elevation_deg=draw(rng, settings.light_elevation_deg),
        light_strength=draw(rng, settings.light_strength),
        ambient=draw(rng, settings.ambient),
        light_warmth=draw(rng, settings.light_warmth),
        texture_seed=int(rng.random() * 2**31),
    )


def _paste(
    settings: LookSettings, surface: str, photos: Sequence[Photo], rng: np.random.Generator
) -> SurfacePhoto | None:
    named, sizes = getattr(settings, f"{surface}_photos"), getattr(settings, f"{surface}_photo_size", None)
    if named and not photos:
        raise ValueError(f"look.{surface}_photos have not been read: give the result of read_photo_set")
    choices: Sequence[Photo | None] = photos if named else [None]
    photo, chance, size = choose(rng, choices), rng.random(), draw(rng, sizes or (0, 0))
    shown = chance < settings.photo_share
    return SurfacePhoto(name=photo.name, digest=photo.digest, size=size or None) if photo and shown else None


def _draw_fill(settings: LookSettings, rng: np.random.Generator) -> Fill | None:
    hue = choose(rng, [(0.06, 0.12), (0.55, 0.65)])
    fill = Fill(
        strength=draw(rng, settings.fill_strength),
        azimuth_deg=draw(rng, settings.fill_azimuth_deg),
        elevation_deg=draw(rng, settings.fill_elevation_deg),
        colour=draw_colour(rng, settings.fill_colours, hue, (0, 0.25), (1, 1)),
    )
    return fill if fill.strength else None


def _eyes(look: Look, cameras: Mapping[str, Mounted]) -> tuple[tuple[float, ...], ...]:
    orbits = {key: viewpoint.orbit for key, viewpoint in look.viewpoints.items()}
    eyes = (orbits.get(key, np.eye(3)) @ camera.eye for key, camera in cameras.items() if camera.eye)
    return tuple(tuple(eye.round(3).tolist()) for eye in eyes)


def _draw_viewpoints(
    settings: LookSettings, look: Look, cameras: Mapping[str, Mounted]
) -> dict[str, Viewpoint]:
    drawn = {
        key: draw_viewpoint(
            settings.fixed_cameras if camera.eye else settings.wrist_cameras,
            camera.distortion,
            look.random_numbers(Stream.VIEWPOINT, zlib.crc32(key.encode())),
        )
        for key, camera in cameras.items()
    }
    return {key: viewpoint for key, viewpoint in drawn.items() if viewpoint != Viewpoint()}

"""The recipe's `[look]` section."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from foldline.settings import Choices, Range, Settings, Several, within
from foldline.sim1.render.palettes import HexColour, Palette
from foldline.sim1.render.viewpoint import FixedJitter, WristJitter

Fabric = Literal["plain", "stripes", "checks", "dots", "print"]
Weave = Literal["fine", "canvas", "twill", "terry", "waffle"]
Edge = Literal["hem", "none", "border", "bands"]
Back = Literal["faded", "same", "plain"]
Surface = Literal["wood", "laminate", "stone", "planks", "marble", "tiles", "mat", "steel"]
Quality = Literal["fine", "fast"]
Background = Literal["plain", "room", "curtain", "bricks"]


def _not_blank(path: str) -> str:
    if not path.strip():
        raise ValueError("a photo's path cannot be empty. For no photos, write []")
    return path


def _whole(bounds: tuple[float, float]) -> tuple[float, float]:
    if any(end % 1 for end in bounds):
        raise ValueError("it is a count, so give whole numbers")
    return bounds


Photos = Several[Annotated[str, AfterValidator(_not_blank)]]
Metres = Annotated[float, Field(ge=-20, le=20)]
Count = Annotated[Range, within(0, 40), AfterValidator(_whole)]


class LookSettings(Settings):
    """How the scene's appearance varies between attempts."""

    quality: Quality = "fine"
    """`fast` leaves out soft shadows, ambient occlusion, hems, wrinkles, and the smoothing of outlines."""
    fabric: Choices[Fabric] = ("plain", "stripes", "checks", "dots", "print")
    """Patterns to choose from."""
    fabric_colours: Palette = ()
    """The cloth's ground colour. Empty means any."""
    pattern_colours: Palette = ()
    """Each cloth takes two of these for its pattern. Empty means two that stand out from the ground."""
    pattern_size: Annotated[Range, within(0.005, 0.5, "m")] = (0.035, 0.07)
    """m from one stripe, check or dot to the next. A print's motifs are twice as far apart."""
    weave: Choices[Weave] = ("fine",)
    """Any of fine, canvas, twill, terry and waffle."""
    fabric_edge: Choices[Edge] = ("hem",)
    """Any of hem, none, border (coloured, all round) and bands (across both ends)."""
    fabric_back: Choices[Back] = ("faded",)
    """The cloth's other side: any of faded, same and plain. A garment's back panel is never faded."""
    back_colours: Palette = ()
    """Of a plain back. Empty means any."""
    sheen: Annotated[Range, within(0, 1)] = (0.1, 0.6)
    """How much paler cloth is where it turns away from the camera, as velvet and terry are."""
    wrinkles: Annotated[Range, within(0, 2)] = (0.6, 1.1)
    """The height of the fine wrinkles and creases that straining and folding leave."""
    table_gloss: Annotated[Range, within(0, 1)] = (0.05, 0.35)
    """From matt to polished."""
    table: Choices[Surface] = ("wood", "laminate", "stone")
    """Surfaces to choose from."""
    table_colours: Palette = ()
    """Empty means one that suits the surface."""
    background: Choices[Background] = ("plain",)
    """Any of plain, room, curtain and bricks."""
    background_colours: Palette = ()
    """The backdrop or the walls; the floor is a darker shade of it. Empty means a muted one."""
    fabric_photos: Photos = ()
    """Your photos of cloth: JPEG, PNG or WebP files, or folders of them, relative to this file."""
    fabric_photo_size: Annotated[Range, within(0.01, 5, "m")] | None = None
    """m across one photo, which is then tiled. Left out, one photo is stretched over the cloth."""
    back_photos: Photos = ()
    """Your photos of the cloth's back, mirrored so that they lie behind the front. They replace
    `fabric_back`."""
    table_photos: Photos = ()
    """Your photos of the table top."""
    table_photo_size: Annotated[Range, within(0.05, 10, "m")] | None = None
    """m across one photo of the table."""
    background_photos: Photos = ()
    """Your photos of the room."""
    background_photo_size: Annotated[Range, within(0.1, 20, "m")] | None = None
    """m across one photo of the room."""
    surround_photos: Photos = ()
    """Equirectangular panoramas of the room, with +y in the middle. One is shown on a dome, and lights the
    scene."""
    surround_centre: tuple[Metres, Metres, Annotated[float, Field(ge=0.02, le=5)]] = (0, 0, 0.4)
    """m in the table frame: where they were taken from."""
    surround_radius: float = Field(default=2.0, ge=0.2, le=50)
    """m from there to the dome."""
    photo_share: float = Field(default=1.0, ge=0, le=1)
    """The chance that a surface which has photos shows one, and not a drawn texture."""
    clutter: Count = (0, 0)
    """How many things stand on the table, clear of the object and the arms. They are only drawn."""
    clutter_size: Annotated[Range, within(0.02, 0.3, "m")] = (0.05, 0.14)
    """m, the longest side of each."""
    floor_clutter: Count = (0, 0)
    """How many larger things stand on the floor round the table."""
    clutter_colours: Palette = ()
    """Empty means any."""
    arm_colours: Palette = ()
    """Empty keeps the rig's own."""
    finger_colours: Palette = ()
    """Empty keeps the rig's own."""
    link_colours: dict[str, HexColour] = Field(default_factory=dict)
    """By link, such as `{ upper_arm = "#c03020" }`. `arm_colours` and `finger_colours` come first."""
    light_azimuth_deg: Annotated[Range, within(-360, 360, "degrees")] = (-180, 180)
    """Where the light comes from, anticlockwise from the world's +x."""
    light_elevation_deg: Annotated[Range, within(20, 90, "degrees")] = (50, 75)
    """The light's height above the horizon."""
    light_strength: Annotated[Range, within(0, 2)] = (0.45, 0.7)
    """The light that casts shadows. Where it and `ambient` add up to 1, a surface shows its own colour."""
    light_softness_deg: Annotated[Range, within(1, 45, "degrees")] = (6, 20)
    """The light's radius as the table sees it. A larger one casts softer shadows."""
    occlusion: Annotated[Range, within(0, 1)] = (0.7, 1)
    """How much of the ambient light is lost in folds, at contacts and under the arms."""
    ambient: Annotated[Range, within(0, 2)] = (0.35, 0.5)
    """The light that reaches into shadows."""
    light_warmth: Annotated[Range, within(-1, 1)] = (-0.3, 0.4)
    """From -1 (blue daylight) through 0 (white) to 1 (a filament lamp)."""
    fill_strength: Annotated[Range, within(0, 2)] = (0, 0)
    """A second light, which casts no shadows."""
    fill_azimuth_deg: Annotated[Range, within(-360, 360, "degrees")] = (-180, 180)
    """The second light's direction round the table."""
    fill_elevation_deg: Annotated[Range, within(0, 90, "degrees")] = (15, 50)
    """Its height above the horizon."""
    fill_colours: Palette = ()
    """Empty means a pale one, warm or cool."""
    randomised_share: float = Field(default=0.0, ge=0, le=1)
    """The share of attempts that get another cloth, table, room and light, and clutter, in place of all the
    above."""
    fixed_cameras: FixedJitter = FixedJitter()
    wrist_cameras: WristJitter = WristJitter()

"""Scratch space for a strip of pixels.

A pass that touches nothing else is compiled to work on eight pixels at once. So shading alternates such
passes with ones that do nothing but look things up.
"""

import functools
from typing import Any

from foldline.sim1.kernels import in_columns
from foldline.sim1.render.triangles import Material
from foldline.sim1.runtime import ti

STRIP = 160  # Pixels. All of it then stays in the first-level cache.

CLOTH, TABLE, PLASTIC = int(Material.CLOTH), int(Material.TABLE), int(Material.PLASTIC)
NOTHING, REVERSE = 3, 4  # A pixel's kind is a material or nothing, with a bit for a surface's back.
# Three more bits are the number of its texture, and the next says that it is beyond the shadow map's reach.
PHOTO = 128  # It shows a background.

vec2, vec3 = ti.math.vec2, ti.math.vec3

Pixel = ti.types.struct(
    nearness=ti.f32,
    uv=vec2,  # Texels over depth
    normal=vec3,
    facing=vec3,  # The triangle's own normal
    kind=ti.i32,  # From the third byte on, the mip level in 256ths
    paint=ti.i32,
    texture=ti.i32,  # Its first texel, or -1
    spread=vec2,  # Texels from its first sample to its last
    texels=ti.math.ivec4,  # Where they are, and then what they are
    shares=ti.math.ivec2,
    cell=ti.i32,  # In the shadow map
    within=vec2,
    slope=vec2,
    height=ti.f32,
    lit=ti.f32,
    open=ti.f32,  # The share of the ambient light that reaches it
)


def shared_strip() -> Any:
    """One for each time that Taichi is started, since it can allocate only a few hundred fields."""
    return _strip_for(ti.lang.impl.get_runtime())


@functools.lru_cache(maxsize=1)
def _strip_for(runtime: object) -> Any:
    return in_columns(Pixel, STRIP)

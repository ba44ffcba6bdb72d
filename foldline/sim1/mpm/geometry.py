"""Closest points and intersections of segments and triangles."""

from foldline.sim1.mpm.state import vec2, vec3
from foldline.sim1.runtime import ti


@ti.func
def along_segment(p: vec3, a: vec3, b: vec3) -> ti.f32:
    """How far from a to b, 0 to 1, the point nearest to p lies."""
    return ti.math.clamp((p - a).dot(b - a) / ((b - a).norm_sqr() + 1e-20), 0.0, 1.0)


@ti.func
def along_segments(a: vec3, b: vec3, c: vec3, d: vec3) -> vec2:
    """How far along ab and along cd their nearest points lie."""
    ab, cd, ac = b - a, d - c, c - a
    normal = ab.cross(cd)
    on_ab = ti.math.clamp(ac.cross(cd).dot(normal) / (normal.norm_sqr() + 1e-24), 0.0, 1.0)
    on_cd = along_segment(a + on_ab * ab, c, d)
    return vec2(along_segment(c + on_cd * cd, a, b), on_cd)


@ti.func
def on_triangle(p: vec3, a: vec3, b: vec3, c: vec3) -> vec3:
    """The barycentric weights of the triangle's point nearest to p."""
    normal = (b - a).cross(c - a)
    scale = 1 / (normal.norm_sqr() + 1e-30)
    on_b, on_c = (p - a).cross(c - a).dot(normal) * scale, (b - a).cross(p - a).dot(normal) * scale
    weights = vec3(1 - on_b - on_c, on_b, on_c)
    if weights.min() < 0:
        ab, bc, ca = along_segment(p, a, b), along_segment(p, b, c), along_segment(p, c, a)
        to_ab = (a + ab * (b - a) - p).norm_sqr()
        to_bc = (b + bc * (c - b) - p).norm_sqr()
        to_ca = (c + ca * (a - c) - p).norm_sqr()
        weights = vec3(1 - ab, ab, 0)
        if to_bc < ti.min(to_ab, to_ca):
            weights = vec3(0, 1 - bc, bc)
        elif to_ca < to_ab:
            weights = vec3(ca, 0, 1 - ca)
    return weights


@ti.func
def pierces(p: vec3, q: vec3, a: vec3, b: vec3, c: vec3) -> ti.i32:
    """Whether the segment pq passes through the triangle abc."""
    normal = (b - a).cross(c - a)
    above_p, above_q = (p - a).dot(normal), (q - a).dot(normal)
    result = 0
    if above_p * above_q < 0:
        hit = p + above_p / (above_p - above_q) * (q - p)
        sides = vec3(
            (b - a).cross(hit - a).dot(normal),
            (c - b).cross(hit - b).dot(normal),
            (a - c).cross(hit - c).dot(normal),
        )
        result = ti.select(sides.min() > 0, 1, 0)
    return result

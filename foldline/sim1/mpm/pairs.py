"""Finding the parts of an object that are near each other, or through each other."""

from foldline.sim1.mpm import geometry, proximity
from foldline.sim1.mpm.controls import Status
from foldline.sim1.mpm.state import BRANCH_SHIFT, BRANCHES, Box, Contact, Near, ivec4, vec3, vec4
from foldline.sim1.runtime import ti

_ON_SIDE = 1e-3  # A barycentric weight that counts as nothing
_TURNED_OVER = -0.5  # The cosine between a pair's normal and the one that it last had
_BENT, _FLAT, _NEWLY_BENT = range(3)
_CROSSED = 0.25  # Of a rope's diameter. Strands whose centre lines are nearer are passing through each other.


@ti.func
def _separation(s: ti.template(), w: ti.i32, ids: ivec4, edge_edge: ti.i32) -> tuple[vec3, vec4]:
    """The shortest vector between a pair's two features, and the weights that give it from their vertices."""
    a, b, c, d = [s.particle[w, ids[k]].x for k in ti.static(range(4))]
    weights = vec4(0.0)
    if edge_edge:
        on_ab, on_cd = geometry.along_segments(a, b, c, d)
        weights = vec4(1 - on_ab, on_ab, on_cd - 1, -on_cd)
    else:
        weights = vec4(1, -geometry.on_triangle(a, b, c, d))
    return weights[1] * (b - a) + weights[2] * (c - a) + weights[3] * (d - a), weights


@ti.func
def kept_apart(s: ti.template(), w: ti.i32, edge_edge: ti.i32) -> ti.f32:
    """m between a pair that touches."""
    return ti.select(edge_edge, s.world[w].edge_thickness, s.world[w].thickness)


@ti.func
def _could_have_crossed(s: ti.template(), w: ti.i32, weights: vec4, distance: ti.f32) -> ti.i32:
    """Whether two features of a cloth are close, and face each other away from their borders."""
    return not s.world[w].rope and ti.abs(weights).min() > 0 and distance < 2 * s.world[w].thickness


@ti.func
def measure(s: ti.template(), w: ti.i32, near: Near) -> tuple[ti.f32, Contact]:
    """A pair's gap, and the contact that it would be. One that has just crossed is sent back."""
    between, weights = _separation(s, w, near.ids, near.other)
    distance = between.norm()
    normal = between / ti.max(distance, 1e-9)
    if normal.dot(near.axis) < _TURNED_OVER and _could_have_crossed(s, w, weights, distance):
        distance, normal = -distance, -normal
    contact = Contact(ids=near.ids, weights=weights, normal=normal, friction=s.world[w].self_friction)
    return [distance - kept_apart(s, w, near.other), contact]


@ti.func
def is_shared(near: Near, weights: vec4) -> ti.i32:
    """Whether a vertex is nearest to a side or a corner of a face that another face speaks for.

    That face is as near or nearer. A vertex over a vertex would otherwise have six contacts.
    """
    part = (
        ti.select(weights[1] < -_ON_SIDE, 1, 0)
        | ti.select(weights[2] < -_ON_SIDE, 2, 0)
        | ti.select(weights[3] < -_ON_SIDE, 4, 0)
    )
    return (near.shared >> part) & 1


@ti.func
def gap_ahead(s: ti.template(), w: ti.i32, near: Near) -> ti.f32:
    """No more than a pair's gap after a step at its present velocities, from its extents along its axis."""
    a, b, c, d = [near.axis.dot(s.ahead[w, near.ids[k]].xyz) for k in ti.static(range(4))]
    first, second = ti.select(near.other, ti.min(a, b), a), ti.max(ti.select(near.other, c, b), c, d)
    return first - second - kept_apart(s, w, near.other)


@ti.func
def runs(count: ti.i32, length: ti.template()) -> ti.i32:
    """How many runs of `length` it takes to cover `count` things."""
    return ti.raw_div(count + length - 1, length)


@ti.func
def mark_edge(s: ti.template(), w: ti.i32, e: ti.i32) -> None:
    """Note edge e's shape. One that was flat as the pairs were listed, and is no longer, is newly bent."""
    shape, stale = s.edge_shape[w, e], s.world[w].stale[0]
    if stale or shape == _FLAT:
        one, other = s.edge_faces[w, e]
        cosine = s.element[w, one].director.dot(s.element[w, other].director)
        shape = ti.select(
            one != other and cosine > s.world[w].flat_cosine, _FLAT, ti.select(stale, _BENT, _NEWLY_BENT)
        )
        if shape == _NEWLY_BENT:
            s.world[w].newly_bent = 1
    else:
        shape = _BENT
    s.edge_shape[w, e] = shape


@ti.func
def fit_leaf(s: ti.template(), w: ti.i32, leaf: ti.i32) -> None:
    """Bring the boxes of one run of edges up to date. Their fourth side is 1 for an edge that was bent."""
    low, high = vec4(1e9), vec4(-1e9)
    for e in range(BRANCHES * leaf, ti.min(BRANCHES * (leaf + 1), s.world[w].edges)):
        bent = ti.select(s.edge_shape[w, e] == _BENT, 1, 0)
        a, b = [vec4(s.particle[w, s.edge[w, e][end]].x, bent) for end in ti.static(range(2))]
        s.edge_box[w, e] = Box(ti.min(a, b), ti.max(a, b))
        low, high = ti.min(low, a, b), ti.max(high, a, b)
    s.run_box[w, 0, leaf] = Box(low, high)


@ti.func
def fit_branch(s: ti.template(), w: ti.i32, level: ti.template(), k: ti.i32) -> None:
    """Bring a box of level 1 or 2 up to date, from the leaves."""
    span, leaves = BRANCHES**level, runs(s.world[w].edges, BRANCHES)
    low, high = vec4(1e9), vec4(-1e9)
    for leaf in range(span * k, ti.min(span * (k + 1), leaves)):
        low, high = ti.min(low, s.run_box[w, 0, leaf].low), ti.max(high, s.run_box[w, 0, leaf].high)
    s.run_box[w, level, k] = Box(low, high)


@ti.func
def _meet(a: Box, b: Box) -> ti.i32:
    return ti.max(a.low - b.high, b.low - a.high).max() <= 0


@ti.func
def _visit_edges(
    s: ti.template(), w: ti.i32, box: Box, first: ti.i32, visit: ti.template(), item: ti.i32
) -> None:
    """Call `visit(s, w, item, edge)` for each edge from `first` on whose box meets this one."""
    e, count, fresh = first, s.world[w].edges, 1
    while e < count:
        missed, end = 0, e + 1
        if fresh:
            for level in ti.static((2, 1, 0)):
                shift = ti.static(BRANCH_SHIFT * (level + 1))
                if not missed:
                    if not _meet(box, s.run_box[w, level, e >> shift]):
                        missed, end = 1, ((e >> shift) + 1) << shift
        if not missed:
            if _meet(box, s.edge_box[w, e]):
                visit(s, w, item, e)
        e, fresh = end, ti.select(end & (BRANCHES - 1), 0, 1)


@ti.func
def _plainly_apart(s: ti.template(), w: ti.i32, axis: vec3, gap: ti.f32) -> ti.i32:
    """Whether two things with `gap` between them along `axis`, times its length, are beyond the margin."""
    return gap > 0 and gap * gap > (s.world[w].thickness + s.world[w].margin) ** 2 * axis.norm_sqr()


@ti.func
def _consider(s: ti.template(), w: ti.i32, ids: ivec4, edge_edge: ti.template(), shared: ti.i32) -> None:
    between, weights = _separation(s, w, ids, edge_edge)
    if between.norm_sqr() < (s.world[w].thickness + s.world[w].margin) ** 2:
        distance, axis = between.norm(), between.normalized(1e-20)
        if _could_have_crossed(s, w, weights, distance):
            before = vec3(0.0)
            for corner in ti.static(range(4)):
                before += weights[corner] * s.before[w, ids[corner]]
            if before.dot(axis) < 0:
                distance, axis = -distance, -axis
        slot = int(ti.atomic_add(s.world[w].pairs, 1.0))
        if slot < s.max_pairs:
            s.near[w, slot] = Near(ids, axis, edge_edge, shared)
            s.due[w, slot], s.bearing[w, slot] = distance - kept_apart(s, w, edge_edge), vec3(0.0)
        else:
            s.world[w].status = Status.TANGLED.value


@ti.func
def _pair_with_face(s: ti.template(), w: ti.i32, f: ti.i32, e: ti.i32) -> None:
    corners = s.element[w, f].corners
    for end in range(2):
        vertex = s.edge[w, e][end]
        if s.vertex_edge[w, vertex] == e and s.crowd[w, vertex] > 0 and (corners != vertex).all():
            a, b, c = [s.particle[w, corners[k]].x - s.particle[w, vertex].x for k in ti.static(range(3))]
            across = a + b + c
            if not _plainly_apart(s, w, across, ti.min(across.dot(a), across.dot(b), across.dot(c))):
                _consider(s, w, ivec4(vertex, corners), 0, s.element[w, f].shared)


@ti.func
def _pair_with_edge(s: ti.template(), w: ti.i32, other: ti.i32, e: ti.i32) -> None:
    mine, theirs = s.edge[w, other], s.edge[w, e]
    once = e > other or s.edge_shape[w, e] == _FLAT
    if (
        once
        and proximity.any_crowded(s, w, theirs)
        and (mine != theirs[0]).all()
        and (mine != theirs[1]).all()
    ):
        a, b, c, d = [s.particle[w, i].x for i in ti.static((mine[0], mine[1], theirs[0], theirs[1]))]
        across = (a + b - c - d) / 2
        shortened = across.norm_sqr() - (ti.abs(across.dot(b - a)) + ti.abs(across.dot(d - c))) / 2
        if not _plainly_apart(s, w, across, shortened):
            _consider(s, w, ivec4(mine, theirs), 1, 0)


@ti.func
def _cross_face(s: ti.template(), w: ti.i32, f: ti.i32, e: ti.i32) -> None:
    corners, ends = s.element[w, f].corners, s.edge[w, e]
    if (corners != ends[0]).all() and (corners != ends[1]).all():
        a, b, c = [s.particle[w, corners[k]].x for k in ti.static(range(3))]
        if geometry.pierces(s.particle[w, ends[0]].x, s.particle[w, ends[1]].x, a, b, c):
            s.world[w].crossings += 1


@ti.func
def _cross_segment(s: ti.template(), w: ti.i32, other: ti.i32, e: ti.i32) -> None:
    between, _ = _separation(s, w, ivec4(s.edge[w, other], s.edge[w, e]), 1)
    if between.norm() < _CROSSED * s.world[w].thickness:
        s.world[w].crossings += 1


@ti.func
def _around_element(s: ti.template(), w: ti.i32, e: ti.i32, reach: ti.f32) -> Box:
    a, b, c = [vec4(s.particle[w, s.element[w, e].corners[k]].x, 0) for k in ti.static(range(3))]
    return Box(ti.min(a, b, c) - reach, ti.max(a, b, c) + vec4(vec3(reach), 1))


@ti.func
def find_vertices_near(s: ti.template(), w: ti.i32, f: ti.i32) -> None:
    """List the vertices within the margin of face f."""
    if proximity.any_crowded(s, w, s.element[w, f].corners):
        box = _around_element(s, w, f, s.world[w].thickness + s.world[w].margin)
        _visit_edges(s, w, box, 0, _pair_with_face, f)


@ti.func
def find_edges_near(s: ti.template(), w: ti.i32, e: ti.i32) -> None:
    """List the later edges within the margin of edge e or, if it is newly bent, the flat ones.

    Two flat edges are left out: one of their vertices would meet a face first.
    """
    stale = s.world[w].stale[0]
    if (stale or s.edge_shape[w, e] == _NEWLY_BENT) and proximity.any_crowded(s, w, s.edge[w, e]):
        reach = s.world[w].thickness + s.world[w].margin
        box = Box(s.edge_box[w, e].low - reach, s.edge_box[w, e].high + reach)
        box.low.w, box.high.w = stale * (1 - s.edge_box[w, e].low.w), stale
        _visit_edges(s, w, box, stale * (e + 1 + s.world[w].neighbours), _pair_with_edge, e)


@ti.func
def count_crossings(s: ti.template(), w: ti.i32, e: ti.i32) -> None:
    """Add the edges that pass through element e to the world's count."""
    if s.world[w].rope:
        box = _around_element(s, w, e, s.world[w].thickness)
        _visit_edges(s, w, box, e + 1 + s.world[w].neighbours, _cross_segment, e)
    else:
        _visit_edges(s, w, _around_element(s, w, e, 0.0), 0, _cross_face, e)

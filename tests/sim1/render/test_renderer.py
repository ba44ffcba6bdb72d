from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from foldline.sim1.objects.mesh import towel
from foldline.sim1.render import Camera, Label, LookSettings, Part, Scene, draw_look, look_at, primitive_mesh
from foldline.sim1.render.cpu import rasterise
from foldline.sim1.render.renderer import Renderer
from foldline.sim1.render.shading import shade
from foldline.sim1.render.views import View

SIDE, N = 0.3, 17
UV = np.stack(np.meshgrid(*[np.linspace(0, SIDE, N)] * 2), axis=-1).reshape(-1, 2)
CELLS = np.arange(N * N).reshape(N, N)[:-1, :-1].reshape(-1, 1)
FACES = np.vstack([np.add(CELLS, (0, 1, N + 1)), np.add(CELLS, (0, N + 1, N))])
FLAT = np.column_stack([UV - SIDE / 2, np.full(N * N, 0.0008)])
HIDDEN = FLAT - (0, 0, 0.01)
# From ABOVE, this camera's focal length of 200 pixels makes a pixel 2.5 mm of table.
CAMERA = Camera(height=200, width=240, fovy_deg=np.degrees(2 * np.arctan(0.5)))
ABOVE = look_at((0, 0, 0.5), (0, 0, 0), up=(0, 1, 0))
PLAIN = {
    "quality": "fast",
    "sheen": 0,
    "fabric": "plain",
    "fabric_colours": "#2040c0",
    "table": "laminate",
    "table_colours": "#c0c0c0",
    "light_azimuth_deg": 0,
    "light_elevation_deg": 45,
    "light_warmth": 0,
    "light_strength": 0.6,
    "ambient": 0.3,
}


def part(kind, size, **changes):
    vertices, faces = primitive_mesh(kind, size)
    return replace(
        Part(vertices=vertices, faces=faces, colour=(1, 0, 0), label=Label.LEFT_ARM, link=0, gloss=0),
        **changes,
    )


def at(*position, turn=(0, 0, 0)):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec(turn).as_matrix(), position
    return pose


def build(parts=(), faces=FACES, **look):
    drawn = draw_look(LookSettings(**PLAIN | look), np.random.default_rng(0))
    return Renderer(Scene(parts=parts, cloth_faces=faces, cloth_uv=UV, table=(-1, 1, -1, 1), look=drawn))


def picture(parts=(), links=(), cloth=HIDDEN, camera=CAMERA, pose=ABOVE, **look):
    renderer = build(parts, **look)
    renderer.pose(np.reshape(links, (-1, 4, 4)), cloth)
    return renderer.draw(camera, pose)


def rays(camera, pose):
    """[H, W, 3] world directions through pixel centres, scaled to one metre of depth."""
    focal = camera.height / 2 / np.tan(np.radians(camera.fovy_deg / 2))
    row, column = np.mgrid[: camera.height, : camera.width] + 0.5
    local = [(column - camera.width / 2) / focal, (camera.height / 2 - row) / focal, -np.ones_like(row)]
    return np.stack(local, axis=-1) @ pose[:3, :3].T


def hit_level(camera, pose, z=0.0):
    direction = rays(camera, pose)
    depth = (z - pose[2, 3]) / direction[..., 2]
    return depth, pose[:3, 3] + depth[..., None] * direction


def test_a_box_covers_exactly_the_pixels_of_its_projection():
    frame = picture([part("box", (0.02, 0.01, 1e-4))], [at(0.05, 0.04, 0.25)])
    expected = np.full((200, 240), Label.TABLE)
    expected[100 - 40 : 100 - 24, 120 + 24 : 120 + 56] = Label.LEFT_ARM  # 800 pixels a metre; +y is up.
    np.testing.assert_array_equal(frame.mask, expected)
    assert frame.depth[68, 160] == pytest.approx(0.2499, abs=1e-6)


def test_a_table_that_reaches_behind_the_camera_has_the_depth_of_its_plane():
    pose = look_at((0.1, -0.2, 0.12), (0.3, 0.5, 0), up=(0.2, 0, 1))
    frame = picture(pose=pose)
    depth, point = hit_level(CAMERA, pose)
    on_table = (depth > 0) & (np.abs(point[..., :2]).max(axis=-1) < 1)
    assert 0.3 < on_table.mean() < 0.9
    np.testing.assert_array_equal(frame.mask, np.where(on_table, Label.TABLE, Label.BACKGROUND))
    np.testing.assert_allclose(frame.depth, np.where(on_table, depth, 0), rtol=1e-4)


def test_a_turned_box_through_the_near_plane_matches_ray_casting():
    half, pose = np.array([0.004, 0.003, 0.1]), at(0.007, 0.002, 0.48, turn=(0.1, 0.15, 0.4))
    frame = picture([part("box", half)], [pose])
    origin, direction = (ABOVE[:3, 3] - pose[:3, 3]) @ pose[:3, :3], rays(CAMERA, ABOVE) @ pose[:3, :3]
    slabs = np.stack([(-half - origin) / direction, (half - origin) / direction])
    enter, leave = slabs.min(axis=0).max(axis=-1), slabs.max(axis=0).min(axis=-1)
    seen = (enter < leave) & (enter > 0.005)
    assert seen.sum() > 1000
    assert ((frame.mask == Label.LEFT_ARM) != seen).sum() <= 2
    both = seen & (frame.mask == Label.LEFT_ARM)
    np.testing.assert_allclose(frame.depth[both], enter[both], rtol=1e-3)


def test_what_is_nearer_than_five_millimetres_is_cut_away():
    ramp = FLAT * (1, 1, 0) + np.outer(0.496 - FLAT[:, 0], (0, 0, 1))
    depth = 0.004 / (1 - rays(CAMERA, ABOVE)[..., 0])
    np.testing.assert_array_equal(picture(cloth=ramp).mask == Label.OBJECT, depth > 0.005)


@pytest.mark.parametrize("order", [1, -1])
def test_the_nearer_part_hides_the_farther_in_any_order(order):
    parts = [part("sphere", 0.02), part("box", (0.1, 0.1, 0.01), label=Label.RIGHT_ARM, link=1)]
    frame = picture(parts[::order], [at(0, 0, 0.2), at(0, 0, 0.1)], cloth=FLAT)
    assert frame.mask[100, [120, 150, 175, 230]].tolist() == [3, 4, Label.OBJECT, Label.TABLE]


@pytest.mark.parametrize("seed", range(4))
def test_of_two_flush_parts_the_higher_layer_shows_without_speckles(seed):
    parts = [part("box", (0.1, 0.1, 0.01)), part("box", (0.05, 0.05, 0.01), colour=(0, 0, 1), layer=1)]
    pose = at(0, 0, 0.1, turn=np.random.default_rng(seed).uniform(-0.3, 0.3, 3))
    middle = picture(parts, [pose], pose=at(0, 0, 1.5)).rgb[96:104, 116:124]
    assert (middle.argmax(axis=2) == 2).all()


def test_cloth_has_no_cracks_where_edges_pass_through_pixel_centres():
    frame = picture(cloth=FLAT + np.array([0.00125, 0.00125, 0.0992]), pose=at(0, 0, 0.6))
    assert (frame.mask[41:159, 61:179] == Label.OBJECT).all()


@pytest.mark.parametrize(("azimuth", "elevation"), [(0, 45), (120, 60)])
def test_a_shadow_falls_where_the_light_projects_it_with_a_soft_edge(azimuth, elevation):
    look = {"light_azimuth_deg": azimuth, "light_elevation_deg": elevation}
    frame = picture([part("box", (0.02, 0.02, 1e-4))], [at(0.01, -0.02, 0.15)], **look)
    share = frame.rgb[..., 1] / picture(**look).rgb[..., 1]
    darkness = np.where(frame.mask == Label.TABLE, (1 - share) / (1 - share[frame.mask == 1].min()), 0)
    centre = np.average(hit_level(CAMERA, ABOVE)[1][..., :2], axis=(0, 1), weights=darkness)
    away = 0.15 / np.tan(np.radians(elevation)) * np.exp(1j * np.radians(azimuth))
    np.testing.assert_allclose(centre, (0.01 - away.real, -0.02 - away.imag), atol=0.002)
    assert darkness.sum() * 0.0025**2 == pytest.approx(0.04**2, rel=0.12)
    assert ((darkness > 0.15) & (darkness < 0.85)).sum() > 64  # The outline is 64 pixels long.


@pytest.mark.parametrize("turn", [(0, 0, 0), (0.7, 0, 0), (-0.7, 0, 0), (0, -0.4, 0), (0.5, 0.8, 0.3)])
def test_a_sheet_does_not_shadow_itself(turn):
    cloth = Rotation.from_rotvec(turn).apply(FLAT * (1, 1, 0)) + np.array(
        [0, 0, 0.2 if any(turn) else 0.0005]
    )
    lit, unlit = (picture(cloth=cloth, light_strength=s).rgb[80:120, 100:140, 2] for s in (0.6, 0))
    cosine = Rotation.from_rotvec(turn).apply((0, 0, 1)) @ (0.5**0.5, 0, 0.5**0.5)
    added = (lit / 192.0) ** 2 - (unlit / 192.0) ** 2
    assert 0.95 * 0.6 * cosine < added.mean() < 0.6 * cosine + 0.08  # The table and the walls send some back.
    assert added.min() > 0.8 * added.mean()


@pytest.mark.parametrize("faces", [FACES, FACES[:, ::-1]])
def test_a_folded_flap_is_paler_and_shades_the_layer_below(faces):
    folded, flap = FLAT.copy(), FLAT[:, 0] > 0.08
    folded[flap, 0], folded[flap, 2] = 0.17 - FLAT[flap, 0], 0.006
    camera = replace(CAMERA, fovy_deg=20)
    x = hit_level(camera, ABOVE)[1][0, :, 0]
    red, _, blue = picture(cloth=folded, camera=camera, faces=faces).rgb.mean(axis=0).T
    assert np.interp(0.05, x, red) > np.interp(-0.05, x, red) + 30
    assert np.interp(0.018, x, blue) < 0.85 * np.interp(-0.05, x, blue)


def test_stripes_lie_where_perspective_puts_them_on_two_large_triangles():
    corners = np.array([(0, N - 1, N * N - 1), (0, N * N - 1, N * N - N)])
    look = {
        "fabric": "checks",
        "fabric_colours": "#ffffff",
        "pattern_colours": "#000000",
        "pattern_size": 0.06,
    }
    pose = look_at((0.05, -0.2, 0.12), (0, -0.03, 0))
    green = picture(cloth=FLAT, faces=corners, pose=pose, **look).rgb[..., 1]
    point = hit_level(CAMERA, pose, 0.0008)[1][..., :2]
    from_line, inside = np.abs((point + 0.03) % 0.06 - 0.03), (np.abs(point) < 0.13).all(axis=-1)
    crossings, gaps = inside & (from_line < 0.011).all(axis=-1), inside & (from_line > 0.019).all(axis=-1)
    assert green[crossings].max() < 80 < 180 < green[gaps].min()


def test_a_pattern_finer_than_a_pixel_averages_out():
    look = {"fabric": "stripes", "pattern_colours": "#ffffff", "pattern_size": 0.0052}
    far = picture(cloth=FLAT, pose=at(0, 0, 3), **look).rgb[93:107, 113:127, 0]
    near = picture(cloth=FLAT, pose=at(0, 0, 0.1), **look).rgb[..., 0]
    assert far.std() < 0.1 * near.std()
    assert far.mean() == pytest.approx(near.mean(), rel=0.05)


def test_supersampling_blends_colour_but_not_depth_or_mask():
    scene = [part("box", (0.05, 0.05, 0.001))], [at(0, 0, 0.1, turn=(0, 0, 0.3))]
    plain, smooth = (
        picture(*scene, camera=replace(CAMERA, supersample=n), light_elevation_deg=90) for n in (1, 2)
    )
    np.testing.assert_array_equal(plain.depth, smooth.depth)
    np.testing.assert_array_equal(plain.mask, smooth.mask)
    blended = [((frame.rgb[..., 1] > 30) & (frame.rgb[..., 1] < 140)).sum() for frame in (plain, smooth)]
    assert blended[0] == 0 < 50 < blended[1]


def test_a_cylinder_is_smooth_round_its_side_and_flat_on_its_end():
    side = picture([part("cylinder", (0.1, 0.1))], [at(0, 0, 0.1, turn=(np.pi / 2, 0, 0))])
    profile = side.rgb[100, 110:165, 0].astype(int)
    assert np.ptp(profile) > 15
    assert np.abs(np.diff(profile)).max() < np.ptp(profile) / 8  # Flat facets would cross it in two steps.
    end = picture([part("cylinder", (0.1, 0.01))], [at(0, 0, 0.1)], ambient=0)
    assert (
        np.ptp(end.rgb[..., 0][end.mask == Label.LEFT_ARM].astype(int) - end.rgb[..., 1][end.mask == 3]) <= 2
    )


def test_a_hull_wound_at_random_looks_like_the_same_shape_wound_outwards():
    ball, links = part("sphere", 0.1), [at(0, 0, 0.15)]
    outward = picture([ball], links).rgb.astype(int)
    for faces in (ConvexHull(ball.vertices).simplices, ball.faces[:, ::-1]):
        assert np.abs(picture([replace(ball, faces=faces)], links).rgb - outward).mean() < 0.2


def test_a_camera_sees_out_of_its_own_housing():
    assert (picture([part("box", (0.02, 0.02, 0.02))], [ABOVE]).mask == Label.TABLE).all()


def test_the_look_recolours_arms_and_fingers_apart():
    parts = [part("sphere", 0.03), part("sphere", 0.03, link=1, finger=True)]
    frame = picture(
        parts, [at(-0.1, 0, 0.1), at(0.1, 0, 0.1)], arm_colours="#00ff00", finger_colours="#0000ff"
    )
    assert frame.rgb[100, [70, 170]].argmax(axis=1).tolist() == [1, 2]


def test_a_frame_depends_only_on_the_last_pose_and_new_sizes_compile_nothing():
    parts = [part("capsule", (0.02, 0.05))]
    used = build(parts)
    used.pose(at(0.1, 0, 0.2)[None], FLAT * 0.5)
    used.draw(Camera(height=7, width=13, fovy_deg=90, supersample=3), ABOVE)
    used.pose(at(0, 0, 0.1)[None], FLAT)
    np.testing.assert_array_equal(used.draw(CAMERA, ABOVE).rgb, picture(parts, [at(0, 0, 0.1)], FLAT).rgb)
    assert [len(kernel._primal.compiled_kernels) for kernel in (rasterise, shade)] == [1, 1]


def test_arrays_that_a_kernel_would_overrun_are_refused():
    renderer = build([part("sphere", 0.01, link=1)])
    with pytest.raises(RuntimeError, match="pose"):
        renderer.draw(CAMERA, ABOVE)
    with pytest.raises(ValueError, match="link_in_world"):
        renderer.pose(ABOVE[None], FLAT)
    with pytest.raises(ValueError, match="cloth_vertices must have shape"):
        renderer.pose(np.stack([ABOVE] * 2), FLAT[1:])
    with pytest.raises(ValueError, match="not finite"):
        renderer.pose(np.stack([ABOVE] * 2), FLAT * np.nan)
    with pytest.raises(ValueError, match="indices below 289"):
        build(faces=FACES + 1)


def test_a_fixed_part_is_drawn_as_a_still_moving_one_is_from_any_sequence_of_views():
    vertices, faces = primitive_mesh("box", (0.05, 0.05, 0.1))
    cloth, look = towel(0.2, 0.2, 3, 3), draw_look(LookSettings(), np.random.default_rng(0))
    pictures = []
    for fixed in (False, True):
        part = Part(vertices=vertices, faces=faces, colour=(1, 0, 0), label=Label.PROP, link=0, fixed=fixed)
        scene = Scene(
            parts=[part], cloth_faces=cloth.faces, cloth_uv=cloth.rest, table=(-1, 1, -1, 1), look=look
        )
        renderer = Renderer(scene)
        for side, height in ((1, 0.01), (-1, 0.2), (1, 0.2), (1, 0.01)):
            renderer.pose(np.eye(4)[None], cloth.laid_flat((0.1, 0), 0, height))
            camera = Camera(height=48, width=64, fovy_deg=40)
            pictures.append(renderer.draw(camera, look_at((0.5 * side, -0.5, 0.6), (0, 0, 0))).rgb)

    np.testing.assert_array_equal(pictures[:4], pictures[4:])
    np.testing.assert_array_equal(pictures[0], pictures[3])
    assert (pictures[0] != pictures[2]).any()


@pytest.mark.parametrize("quality", ["fine", "fast"])
def test_a_picture_is_the_same_alone_as_in_a_batch_of_other_frames_and_views(quality):
    look = draw_look(LookSettings(quality=quality, background=("room",)), np.random.default_rng(0))
    parts, odd = [part("capsule", (0.02, 0.05), gloss=0.5)], Camera(height=45, width=67, fovy_deg=60)
    scene = Scene(
        parts=parts, cloth_faces=FACES, cloth_uv=UV, table=(-1, 1, -1, 1), look=look, cloth_thickness=0.001
    )
    views = View(camera=odd), View(camera=CAMERA), View(camera=replace(odd, fovy_deg=30))
    links = [at(0.05 * k, 0, 0.06, turn=(k, 0, 0))[None] for k in range(3)]
    shapes = [[FLAT * (1 - 0.02 * n, 1, 1) for n in range(k + 1)] for k in range(3)]
    places = [[look_at((0.1 * k, -0.3, 0.1 + 0.2 * n), (0, 0, 0)) for n in range(3)] for k in range(3)]
    batch = Renderer(scene, frames=2)
    batch.pose_batch(links[:2], shapes[:2])
    together = batch.draw_batch(views, places[:2])
    batch.pose_batch(links[2:], shapes[2:])
    together += batch.draw_batch(views, places[2:])
    for k, n in np.ndindex(3, 3):
        fresh = Renderer(scene)
        fresh.pose_batch([links[k]], [[shape for own in shapes[: k + 1] for shape in own]])
        alone = fresh.draw(views[n].camera, places[k][n])
        for name in ("rgb", "depth", "mask"):
            np.testing.assert_array_equal(getattr(together[k][n], name), getattr(alone, name))


@pytest.mark.parametrize("quality", ["fine", "fast"])
def test_a_camera_that_stands_still_shows_nothing_of_its_earlier_pictures(quality):
    parts = [part("box", (0.1, 0.1, 0.01), gloss=0.5), part("box", (0.03, 0.3, 0.05), fixed=True)]
    used, aside = (
        build(parts, quality=quality, table="wood"),
        look_at((0.01, 0, 0.5), (0, 0, 0), up=(0, 1, 0)),
    )
    for k, place in enumerate([ABOVE] * 4 + [aside] * 3 + [ABOVE]):
        links, cloth = [at(0.03 * k - 0.15, 0, 0.1, turn=(0, 0.1 * k, 0))], np.add(FLAT, (0.1, 0.01 * k, 0))
        used.pose(np.array(links), cloth)
        fresh = picture(parts, links, cloth, pose=place, quality=quality, table="wood")
        np.testing.assert_array_equal(used.draw(CAMERA, place).rgb, fresh.rgb)

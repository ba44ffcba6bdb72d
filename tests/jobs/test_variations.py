"""Each variation changes what it says, and nothing else. The arms sweep the table with no physics."""

import itertools
import pickle
import typing
from functools import cache

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from foldline.errors import BadInput
from foldline.jobs.generating.plan import Plan, plan_attempt
from foldline.jobs.generating.rendering import shots
from foldline.jobs.preparing.camera_fitting import fit_cameras
from foldline.jobs.preparing.stills import draw_rows, middle_plan
from foldline.jobs.recipes.reading import build_recipe, changed, read_recipe
from foldline.jobs.recipes.writing import recipe_text
from foldline.jobs.resolving import resolve
from foldline.jobs.runs.run import Run
from foldline.sim1.clearing import CLEARANCE, place_clutter
from foldline.sim1.filming import film
from foldline.sim1.render import Label, LookSettings, draw_look, look_at, look_settings, photos
from foldline.sim1.rigs import Rig
from foldline.sim1.rigs.shapes import rig_parts
from foldline.sim1.rollout import Rollout
from scripts.check_cameras import Planted, write_marks
from scripts.draw_variations import RECIPE

MOUNTS = {"top": "overhead", "front": "front", "wrist": "left_wrist"}
TOP, FRONT, WRIST = KEYS = [f"observation.images.{name}" for name in MOUNTS]
ARMS = {Label.LEFT_ARM, Label.RIGHT_ARM}
rig_named = cache(Rig)


def job_with(*changes):
    cameras = {name: {"mount": mount, "height": 90, "width": 120} for name, mount in MOUNTS.items()}
    fields = {
        "task": "fold_towel",
        "cameras": cameras,
        "craft": {"backend": "none"},
        "cloth": {"vertices": 9},
    }
    return resolve(build_recipe(fields, changes, "mine.toml"), None)[0]


def sweep(rig, tabletop):
    """The arms dip and swing while the towel is dragged 12 cm and turned over."""
    shares, flat = np.linspace(0, 1, 9), tabletop.positions()
    state = np.tile(rig.start, (9, 1))
    for first in (0, len(rig.start) // 2):
        state[:, first] += 1.2 * np.sin(2 * np.pi * shares) * shares
        state[:, first + 1] += np.minimum(2 * shares, 0.65)
    vertices = flat + shares[:, None, None] * (0, 0.12, 0)
    vertices[-1, :, 0] *= -1
    rest = {"holding": np.zeros((9, 2), bool), "still_holding": False, "crossings": 0, "stopped": ""}
    return Rollout(state=state, action=state, vertices=vertices, settled=vertices[-1], **rest)


def filmed(job, plan=None, rows=(0,)):
    plan, rig = plan or plan_attempt(job, 0), rig_named(job.recipe.rig)
    return list(film(rig, plan.tabletop, plan.look, sweep(rig, plan.tabletop), shots(job, rig), list(rows)))


@cache
def frames(*changes, row=0):
    return filmed(job_with(*changes), rows=[row])[0]


def recoloured(before, after):
    """The labels whose pixels differ, in pictures of the same geometry."""
    found = set()
    for key in KEYS:
        np.testing.assert_array_equal(before[key].mask, after[key].mask)
        np.testing.assert_array_equal(before[key].depth, after[key].depth)
        found |= set(before[key].mask[(before[key].rgb != after[key].rgb).any(axis=2)].tolist())
    return found


def others(kind, *usual):
    return [name for name in typing.get_args(kind) if name not in usual]


@pytest.mark.parametrize(
    ("change", "labels"),
    [
        ("fabric_colours=#10e010", {Label.OBJECT}),
        *((f"weave={name}", {Label.OBJECT}) for name in others(look_settings.Weave, "fine")),
        *((f"fabric_edge={name}", {Label.OBJECT}) for name in others(look_settings.Edge, "hem")),
        ("table=mat", {Label.TABLE}),
        *((f"background={name}", {Label.BACKGROUND}) for name in others(look_settings.Background, "plain")),
        ("arm_colours=#2040f0", ARMS),
        ("fill_strength=0.4", {Label.BACKGROUND, Label.TABLE, Label.OBJECT, *ARMS}),
        ("light_warmth=1", {Label.BACKGROUND, Label.TABLE, Label.OBJECT, *ARMS}),
    ],
)
def test_a_change_of_look_recolours_only_its_own_part(change, labels):
    assert recoloured(frames(), frames(f"look.{change}")) == labels


def test_the_back_of_a_cloth_shows_only_once_it_is_turned_over():
    green = ("look.fabric_back=plain", "look.back_colours=#10c010")
    assert recoloured(frames(), frames(*green)) == set()
    assert recoloured(frames(row=-1), frames(*green, row=-1)) == {Label.OBJECT}

    def mean(frame):
        return frame.rgb[frame.mask == Label.OBJECT].mean(axis=0)

    assert np.greater(mean(frames(*green, row=-1)[TOP]), (30, 120, 30)).tolist() == [False, True, False]
    front = mean(frames()[TOP])
    assert np.abs(mean(frames("look.fabric_back=same", row=-1)[TOP]) - front).max() < 8
    assert np.abs(mean(frames(row=-1)[TOP]) - front).max() > 15


@pytest.mark.parametrize("elevation", [0, 30, 90])
def test_a_fill_light_adds_its_colour_by_the_cosine_law_in_shadow_too(elevation):
    dim = ("look.light_strength=0.2", "look.ambient=0.1", "look.table=laminate", "look.table_colours=#c8c8c8")
    fill = ("look.fill_strength=0.5", "look.fill_colours=#0000ff", f"look.fill_elevation_deg={elevation}")
    before, after = frames(*dim)[TOP], frames(*dim, *fill)[TOP]
    level = cv2.erode(np.uint8(before.mask == Label.TABLE), np.ones((7, 7))) > 0
    gain = ((after.rgb / 200) ** 2 - (before.rgb / 200) ** 2)[level]
    expected = np.broadcast_to([0, 0, 0.5 * np.sin(np.radians(elevation))], gain.shape)
    np.testing.assert_allclose(gain, expected, atol=0.04)


def test_the_objects_pose_moves_the_object_alone():
    here, there = (job_with(f"scene.x={x}") for x in (-0.05, 0.05))
    assert plan_attempt(here, 0).look == plan_attempt(there, 0).look
    (before,), (after,), rig = filmed(here), filmed(there), rig_named("aloha")
    shot = shots(here, rig)[TOP]
    expected = np.diff(shot.camera.project(shot.pose, [(-0.05, 0, 0), (0.05, 0, 0)])[:, 0])[0]
    columns = [np.nonzero(one[TOP].mask == Label.OBJECT)[1].mean() for one in (before, after)]

    assert columns[1] - columns[0] == pytest.approx(expected, abs=0.7)
    np.testing.assert_array_equal(*(np.isin(one[TOP].mask, list(ARMS)) for one in (before, after)))


def test_another_rig_changes_the_arms_and_keeps_the_object_and_the_look():
    same = ("scene={width=0.2, length=0.2, x=0, y=0, yaw_deg=5}", "cameras.top.fovy_deg=70")
    same += ("cameras.top.eye=[0, 0.1, 0.7]", "cameras.top.target=[0, 0, 0]")
    jobs = [job_with(*same, f"rig={name}") for name in ("aloha", "so101")]
    assert plan_attempt(jobs[0], 0) == plan_attempt(jobs[1], 0)
    one, other = (filmed(job)[0][TOP].mask for job in jobs)
    arms = [np.isin(mask, list(ARMS)) for mask in (one, other)]
    clear = ~(arms[0] | arms[1])

    assert (arms[0] & arms[1]).sum() < 0.2 * min(arms[0].sum(), arms[1].sum())
    np.testing.assert_array_equal((one == Label.OBJECT)[clear], (other == Label.OBJECT)[clear])


JITTER = "{shift=0.02, turn_deg=4, fovy_deg=5, k1=-0.1}"


@pytest.mark.parametrize(("section", "moved"), [("fixed_cameras", {TOP, FRONT}), ("wrist_cameras", {WRIST})])
def test_jitter_moves_its_own_cameras_by_what_it_says(section, moved):
    job, rig = job_with(f"look.{section}={JITTER}"), rig_named("aloha")
    looks = [plan_attempt(job, index).look for index in (0, 1)]
    assert set(looks[0].viewpoints) == moved
    assert looks[0].model_copy(update={"viewpoints": {}}) == plan_attempt(job_with(), 0).look
    assert len({viewpoint.shift for look in looks for viewpoint in look.viewpoints.values()}) == 2 * len(
        moved
    )
    for key in moved:
        usual = shots(job, rig)[key]
        taken = usual.varied(looks[0], key)
        change = np.linalg.solve(usual.pose, taken.pose)
        assert np.linalg.norm(change[:3, 3]) == pytest.approx(0.02)
        assert np.degrees(Rotation.from_matrix(change[:3, :3]).magnitude()) == pytest.approx(4)
        assert (taken.camera.fovy_deg - usual.camera.fovy_deg, taken.camera.distortion) == (5, (-0.1,))
    assert middle_plan(job).look.viewpoints == {}, "a preview is laid over real frames"


def test_varied_views_all_show_the_object_where_their_cameras_project_it():
    fixed = "look.fixed_cameras={orbit_deg=40, shift=0.03, turn_deg=3, fovy_deg=4, k1=-0.1}"
    job, rig = (
        job_with(fixed, f"look.wrist_cameras={JITTER}", "cameras.front.distortion=[-0.1]"),
        rig_named("aloha"),
    )
    plan = plan_attempt(job, 0)
    assert plan.look.viewpoints[FRONT].distortion == pytest.approx((-0.2,))
    (views,), tabletop = filmed(job, plan), plan.tabletop
    grid = np.array(list(itertools.product(np.linspace(-0.7, 0.7, 15), repeat=2)))
    on, off = (np.abs(grid).max(axis=1) * sign > sign * edge for sign, edge in ((-1, 0.45), (1, 0.65)))
    points = [tabletop.point(*(share * tabletop.size), 0) for share in grid]
    for key, shot in shots(job, rig).items():
        taken, mask = shot.varied(plan.look, key), views[key].mask
        pixels = taken.camera.project(taken.camera_in_world(rig.pose(rig.start)), points)[:, 1::-1].round()
        inside = ((pixels >= 0) & (pixels < mask.shape)).all(axis=1)
        labels = np.full(len(grid), Label.LEFT_ARM)
        labels[inside] = mask[tuple(pixels[inside].astype(int).T)]
        assert (set(labels[on]) - ARMS, set(labels[off]) - ARMS) == ({Label.OBJECT}, {Label.TABLE})
        assert (mask != frames()[key].mask).mean() > 0.05


def test_an_orbit_goes_anticlockwise_round_the_table():
    job = job_with("look.fixed_cameras.orbit_deg=90")
    taken = shots(job, rig_named("aloha"))[FRONT].varied(plan_attempt(job, 0).look, FRONT)
    np.testing.assert_allclose(taken.pose, look_at((0.62, 0, 0.3), (0, 0, 0.08)), atol=1e-9)


def test_a_preview_names_fingers_where_the_lens_shows_them():
    rig, found = rig_named("aloha"), []
    for job in (job_with(), job_with("cameras.top.distortion=[-0.4]")):
        (row,) = draw_rows(middle_plan(job), rig, TOP, shots(job, rig)[TOP], [])
        found.append(np.array(list(row.landmarks.values())) - (59.5, 44.5))
    squared = (found[0] ** 2).sum(axis=1, keepdims=True) / shots(job, rig)[TOP].camera.focal ** 2
    np.testing.assert_allclose(found[1], found[0] * (1 - 0.4 * squared), atol=0.01)


def test_the_camera_fit_sees_through_a_known_lens(tmp_path):
    planted, pose, lens = Planted(), look_at((0.15, 0.1, 0.35), (0, -0.05, 0.05)), [-0.3, 0.1, 0.02, -0.01]
    rows = [
        row for arm in ("left", "right") for row in planted.marks("top", pose, 55, f"{arm}_fingertips", 15)
    ]
    focal, middle = 240 / np.tan(np.radians(27.5)), np.array([319.5, 239.5])
    for row in rows:
        ray = np.append((row[3:5] - middle) / focal, 1)[None]
        row[3:5] = (
            cv2.projectPoints(ray, np.zeros(3), np.zeros(3), np.eye(3), np.array(lens))[0].ravel() * focal
            + middle
        )
    marks, misses = write_marks(tmp_path / "marks.csv", rows), []
    for distortion in (lens, []):
        job = resolve(
            changed(planted.job.recipe, [f"cameras.top.distortion={distortion}"], ""), planted.reference
        )[0]
        camera = fit_cameras(marks, job, planted.reference)[0]["top"]
        assert list(camera.distortion) == distortion
        misses.append(planted.errors(camera, pose, 55))
    assert np.less(misses[0], (8, 0.7, 1)).all()
    assert np.greater(misses[1], (8, 0.7, 1)).any()


CLUTTER = ("look.clutter=25", "look.floor_clutter=6", "look.clutter_size=[0.05, 0.2]")


def surface(vertices, faces):
    shares = np.array([(a, b, 12 - a - b) for a in range(13) for b in range(13 - a)]) / 12
    return np.unique((shares @ vertices[faces]).reshape(-1, 3).round(3), axis=0)


@pytest.mark.parametrize("name", ["aloha", "so101"])
def test_clutter_is_never_touched_and_stands_on_something(name):
    job, rig = (
        job_with(*CLUTTER, f"rig={name}", "scene.props=[{shape='bar', x=0, y=0.3, length=0.5}]"),
        rig_named(name),
    )
    plan = plan_attempt(job, 0)
    rollout, faces = sweep(rig, plan.tabletop), plan.tabletop.mesh.faces
    parts, instants = (
        [*rig_parts(rig), plan.tabletop.props[0].part()],
        list(zip(rollout.state, rollout.vertices, strict=True)),
    )
    things = place_clutter(plan.look, rig, parts, faces, instants)
    tree = KDTree(np.vstack([surface(thing.vertices, thing.faces) for thing in things]))
    shells = [surface(part.vertices, part.faces)[::7] for part in parts]
    for state, vertices in instants:
        poses = [np.eye(4) if part.fixed else rig.pose(state).link_in_world[part.link] for part in parts]
        points = [shell @ pose[:3, :3].T + pose[:3, 3] for shell, pose in zip(shells, poses, strict=True)]
        assert np.isinf(
            tree.query(np.vstack([*points, surface(vertices, faces)]), distance_upper_bound=CLEARANCE)[0]
        ).all()

    low, high = np.reshape(rig.description.table, (2, 2)).T
    over_the_table, above = (
        ((tree.data[:, :2] > low) & (tree.data[:, :2] < high)).all(axis=1),
        tree.data[:, 2] >= 0,
    )
    np.testing.assert_array_equal(over_the_table, above)
    assert (tree.data[above, 2].min(), tree.data[:, 2].min()) == (0, -0.75)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_clutter_is_labelled_as_props_and_hides_none_of_the_object_from_fixed_cameras(seed):
    common = (f"seed={seed}", "look.fixed_cameras.orbit_deg=[-60, 60]")
    bare, full = (filmed(job_with(*common, *more), rows=[0, 8]) for more in ((), CLUTTER))
    for before, after in zip(bare, full, strict=True):
        for key in (TOP, FRONT):
            differs = before[key].mask != after[key].mask
            assert set(after[key].mask[differs].tolist()) == {Label.PROP}
            assert Label.OBJECT not in before[key].mask[differs]


def test_clutter_stands_in_one_place_whichever_frames_are_filmed():
    job = job_with(*CLUTTER)
    np.testing.assert_array_equal(filmed(job)[0][TOP].rgb, filmed(job, rows=range(9))[0][TOP].rgb)


@pytest.fixture
def recipe_with_photos(tmp_path):
    (tmp_path / "my photos").mkdir()
    for number in range(3):
        grain = np.random.default_rng(number).integers(256, size=(200, 200, 3), dtype=np.uint8)
        Image.fromarray(grain).save(tmp_path / "my photos" / f"{number}.png")
    (tmp_path / "mine.toml").write_text(
        recipe_text(job_with("look.table_photos=[]").recipe).replace(
            "table_photos = []", "table_photos = 'my photos'"
        )
    )
    return tmp_path / "mine.toml"


@pytest.mark.parametrize(
    ("key", "label"), [("fabric", Label.OBJECT), ("table", Label.TABLE), ("background", Label.BACKGROUND)]
)
def test_photos_reach_a_worker_with_the_job_and_change_one_surface(
    recipe_with_photos, monkeypatch, key, label
):
    folder = recipe_with_photos.with_name("my photos")
    job = job_with(f"look.{key}_photos={folder}")
    sent, stored = pickle.dumps(job), plan_attempt(job, 0).model_dump_json()
    assert len(stored) < len(plan_attempt(job_with(), 0).model_dump_json()) + 100

    # Another machine has neither the files nor this process's memory. Ray sends a job by pickling it.
    folder.rename(folder.with_name("gone")), monkeypatch.setattr(photos, "_by_digest", {})
    with pytest.raises(BadInput, match=r"\.png: this attempt was drawn with a photo"):
        filmed(job, Plan.model_validate_json(stored))
    assert recoloured(frames(), filmed(pickle.loads(sent), Plan.model_validate_json(stored))[0]) == {label}


def test_attempts_share_out_the_photos(recipe_with_photos):
    job = resolve(read_recipe(recipe_with_photos, ["look.photo_share=0.75"]), None)[0]
    shown = [plan_attempt(job, index).look.table_photo for index in range(200)]
    names = [photo.name if photo else "" for photo in shown]
    assert [names.count(name) for name in ("", "0.png", "1.png", "2.png")] == pytest.approx([50] * 4, abs=20)


def test_a_run_resumes_with_moved_photos_but_not_with_changed_ones(recipe_with_photos, tmp_path):
    run, folder = Run(tmp_path / "run"), tmp_path / "my photos"

    def start(*changes):
        job = resolve(read_recipe(recipe_with_photos, changes), None)[0]
        with run.claim(job.recipe, None, job.inputs):
            run.attempts.mkdir(exist_ok=True)
        return [plan_attempt(job, index).look.table_photo.digest for index in range(6)]

    first, folder = start(), folder.rename(tmp_path / "moved")
    (folder / "0.png").rename(folder / "z.png")
    assert start(f"look.table_photos=['{folder}']") == first
    assert read_recipe(run.recipe_file).look.table_photos == (str(folder),)
    Image.new("RGB", (8, 8)).save(folder / "1.png")
    with pytest.raises(BadInput, match=r"what look\.table_photos names has changed"):
        start(f"look.table_photos={folder}")


def test_a_stand_in_can_have_photos_of_its_own(recipe_with_photos):
    job = job_with(
        f"reference.stand_in.set=['look.fabric_photos={recipe_with_photos.with_name('my photos')}']"
    )
    assert plan_attempt(job, 0).look.fabric_photo is None
    assert plan_attempt(job.stand_in(), 0).look.fabric_photo.name.endswith(".png")


def test_the_paths_in_craft_are_relative_to_the_recipe_but_a_hub_id_is_kept(tmp_path):
    (tmp_path / "wan" / "small").mkdir(parents=True)
    for weights, expected in [
        ("wan/small", tmp_path / "wan/small"),
        ("./new", tmp_path / "new"),
        ("a/b", "a/b"),
    ]:
        lines = [
            "task='fold_towel'",
            "craft.model='net'",
            f"craft.vace={{weights='{weights}', reference='a.jpg'}}",
        ]
        (tmp_path / "mine.toml").write_text("\n".join(lines))
        craft = read_recipe(tmp_path / "mine.toml").craft
        assert craft.vace.weights == str(expected)
        assert (craft.model, craft.vace.reference) == (str(tmp_path / "net"), str(tmp_path / "a.jpg"))


def test_the_new_variations_leave_the_rest_of_a_look_and_old_plans_alone():
    plain = draw_look(LookSettings(), np.random.default_rng(3))
    varied = read_recipe(RECIPE, ["look.table=[wood, laminate, stone]"]).look
    old = list(type(plain).model_fields)[: list(type(plain).model_fields).index("weave")]
    kept = {key for key in old if not key.startswith(("light_", "ambient", "arm_", "finger_"))}

    assert draw_look(varied, np.random.default_rng(3)).model_dump(include=kept) == plain.model_dump(
        include=kept
    )
    assert type(plain).model_validate(plain.model_dump(include=set(old))) == plain


def test_the_example_survives_being_written_and_its_plans_being_stored(tmp_path):
    job = resolve(read_recipe(RECIPE), None)[0]
    (tmp_path / "again.toml").write_text(recipe_text(job.recipe))
    assert read_recipe(tmp_path / "again.toml") == job.recipe
    plan = plan_attempt(job, 1)
    assert Plan.model_validate_json(plan.model_dump_json()) == plan


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("cameras.wrist.distortion=[-9]", r"cameras\.wrist\.distortion is too strong.*OpenCV's order"),
        ("cameras.wrist.distortion=[0, 0, 0.4]", "p1 and p2 fold"),
        ("cameras.top.distortion=[0,0,0,0,0,0,0,0,1,0,0,0]", "thin-prism"),
        ("cameras.top.distortion=barrel", "valid number"),
        ("look.wrist_cameras.shift=5", "between 0 and 0.05 m"),
        ("look.wrist_cameras.orbit_deg=5", r"look\.fixed_cameras\.orbit_deg"),
        ("look.clutter=0.5", "whole numbers"),
        ("look.table_photos=", r"write \[\]"),
        ("look.table_photo_size=60", "between 0.05 and 10 m"),
    ],
)
def test_a_bad_variation_is_refused_before_any_work(change, message):
    with pytest.raises(BadInput, match=message):
        job_with(change)


def test_coefficients_can_be_pasted_as_opencv_prints_them():
    job = job_with("cameras.top.distortion=[[-0.1, 0.02, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]]")
    assert job.recipe.cameras["top"].distortion == (-0.1, 0.02, 0, 0, 0, 0, 0, 0)

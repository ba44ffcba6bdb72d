"""The twin's kinematics, derivatives and solver, against MuJoCo, finite differences and linear algebra."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.datasets import CameraFormat, Episode, JointColumn, JointMap, Schema
from foldline.real2sim.twin.arms import corrected
from foldline.real2sim.twin.cameras import LENS_KEYS, add_camera, as_found, as_settings
from foldline.real2sim.twin.clips import Clip
from foldline.real2sim.twin.contacts import Closing, find_closings
from foldline.real2sim.twin.conventions import likely_conventions
from foldline.real2sim.twin.kinematics import Kinematics
from foldline.real2sim.twin.model import Guess, Model, Motion
from foldline.real2sim.twin.solver import Parameters, Quadratic
from foldline.sim1.cameras import CameraSettings, intrinsics, own_pose
from foldline.sim1.rigs import Rig, Setup
from foldline.sim1.rigs.description import Base
from tests.twins import reaching


def motion_of(state, fps=10):
    state = np.float32(state)
    return Motion(Episode(name="0", task="", time=np.arange(len(state)) / fps, state=state, action=state))


def clip_of(rows):
    empty = np.zeros((0, 7), np.intp)
    return Clip(rows=np.array(rows), jpegs=[], size=(320, 240), frames=empty, pixels=np.zeros((0, 7, 2)))


@pytest.mark.parametrize("name", ["aloha", "so100", "so101", "franka"])
def test_links_are_where_mujoco_puts_them_on_moved_bases(name):
    rig, rng = Rig(name), np.random.default_rng(0)
    kinematics = Kinematics(rig)
    bases, values = kinematics.bases + rng.normal(0, 0.1, kinematics.bases.shape), rng.uniform(*rig.limits)
    placed = {
        arm: Base(x=x, y=y, z=z, yaw_deg=np.degrees(yaw))
        for arm, (x, y, z, yaw) in zip(rig.arms, bases, strict=True)
    }
    expected = Rig(name, rig.setup.with_bases(placed)).pose(values).link_in_world
    assert np.allclose(kinematics.poses(values[None], bases)[0], expected, atol=1e-9)


CAMERAS = {
    "fixed": CameraSettings(mount="front", eye=(0.2, 0.6, 0.5), target=(0, 0, 0.1)),
    "wrist": CameraSettings(mount="right_wrist", eye=(0.01, 0.005, 0.02), target=(0.1, 0, -1)),
}
LENS = {"fovy_deg": 55, "pixel_aspect": 0.8, "centre": (0.03, -0.02)}


def seen_by(kind, **lens):
    rig, camera = Rig("aloha"), CAMERAS[kind].model_copy(update=LENS | lens)
    kinematics = Kinematics(rig)
    model = Model(kinematics, Guess.usual(kinematics))
    start = as_found("", camera, kinematics, model.guess)
    own = add_camera(model, "", camera, LENS_KEYS, replace(start, lag=0.03))
    state = rig.start + 0.01 * np.arange(20)[:, None] * np.linspace(0.5, 1, len(rig.joints))
    view = model.view(
        0, motion_of(state), clip_of([4, 9, 14]), model.place(own, start.link, start.pose, 1, 1)
    )
    return model, view, camera


@pytest.mark.parametrize("kind", CAMERAS)
def test_a_camera_projects_as_the_renderers_does_and_goes_back_into_a_recipe(kind):
    model, view, camera = seen_by(kind, distortion=(-0.1, 0.02))
    posed, rig = model.posed(view), model.kinematics.rig
    pose = own_pose("", camera, rig)
    pose = rig.pose(posed.joints[1]).camera_in_world["right_wrist"] @ pose if kind == "wrist" else pose
    points = pose[:3, 3] + np.random.default_rng(0).normal((0, 0, -0.5), 0.1, (20, 3)) @ pose[:3, :3].T

    expected = intrinsics(camera, CameraFormat(height=240, width=320), rig).project(pose, points)[:, :2]
    assert np.allclose(posed.pixels(posed.in_camera(1, points)), expected, atol=1e-6)
    again = as_settings(model, view.placement, CameraSettings(mount=camera.mount))
    assert np.allclose(own_pose("", again, rig), own_pose("", camera, rig), atol=2e-4)
    assert (again.fovy_deg, again.pixel_aspect, again.centre) == tuple(LENS.values())


@pytest.mark.parametrize("kind", CAMERAS)
def test_every_derivative_of_a_pixel_matches_finite_differences(kind):
    model, view, _ = seen_by(kind)
    parameters, rng = model.parameters, np.random.default_rng(1)
    if kind == "wrist":
        view.slack = parameters.add(np.zeros((3, 6)), 1, 0)
    parameters.values[view.placement.camera.intrinsics[4]], parameters.deviation[:] = -0.05, 1
    frames, posed = np.repeat(range(3), 4), model.posed(view)
    links = np.tile([0, 3, *model.kinematics.fingers[:, 0]], 3)
    camera = posed.camera_in_world[frames]
    points = camera[:, :3, 3] + np.einsum(
        "nij,nj->ni", camera[:, :3, :3], rng.normal((0, 0, 0.5), 0.1, (12, 3))
    )
    in_link = np.linalg.solve(posed.links[frames, links], np.insert(points, 3, 1, axis=1)[..., None])

    def pixels(values):
        own = model.posed(view, values)
        return own.pixels(own.in_camera(frames, (own.links[frames, links] @ in_link)[:, :3, 0]))

    columns, jacobian = posed.jacobian(frames, links, points)
    assert sorted(columns) == list(range(len(parameters.values)))
    steps = 1e-3 * np.eye(len(columns))[columns]
    numeric = [(pixels(parameters.values + step) - pixels(parameters.values - step)) / 2e-3 for step in steps]
    assert np.allclose(jacobian, np.stack(numeric, axis=-1), rtol=0.01, atol=0.3)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_eliminating_each_episodes_parameters_gives_the_dense_solution(seed):
    rng, parameters = np.random.default_rng(seed), Parameters()
    shared, terms, rows = parameters.add(rng.normal(size=4), [2, 2, 2, 0]), [], []
    for episode in range(3):
        columns = np.append(shared, parameters.add(np.zeros(2), 3, episode))
        matrix, target = rng.normal(size=(8, 6)), rng.normal(size=8)
        rows.append((columns, matrix, target))

        def term(values, _, columns=columns, matrix=matrix, target=target):
            error = matrix @ values[columns] - target
            return Quadratic(
                cost=error @ error, columns=columns, hessian=matrix.T @ matrix, gradient=matrix.T @ error
            )

        terms.append(term)
    start, free = parameters.values.copy(), parameters.deviation > 0
    whole = np.vstack([matrix @ np.eye(10)[columns] for columns, matrix, _ in rows])
    hessian = whole[:, free].T @ whole[:, free] + np.diag(parameters.deviation[free] ** -2.0)
    step = np.linalg.solve(
        hessian, whole[:, free].T @ (np.concatenate([row[2] for row in rows]) - whole @ start)
    )

    parameters.minimise(terms, 5, tolerance=1e-12)
    assert np.allclose(parameters.values[free], start[free] + step, atol=1e-5)
    assert parameters.values[3] == start[3]
    assert np.allclose(parameters.posterior(terms)[:3], np.sqrt(np.linalg.inv(hessian).diagonal()[:3]))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.sampled_from([1, -1, 1.2]),
    st.floats(-3, 3),
    st.sampled_from([57.3, -651.9, 1]),
    st.sampled_from([None, 2.0]),
)
def test_a_corrected_column_gives_the_fitted_joint_in_state_and_action(gain, offset, scale, action_scale):
    entry = JointColumn(column="a", joint="j", scale=scale, offset=7, action_scale=action_scale)
    schema = Schema(fps=10, robot_type=None, state_names=("a",), action_names=("a",), cameras={})
    before, after = (JointMap.build([one], schema, ["j"]) for one in (entry, corrected(entry, gain, offset)))
    values = np.float32([[6], [7], [9]])
    for old, new in ((before.state, after.state), (before.action, after.action)):
        assert np.allclose(new.to_rig(values), gain * old.to_rig(values) + offset, atol=1e-3)


def test_closings_are_found_whatever_the_fingers_stop_on():
    rows = [0, 5, 8, 12, 15, 20, 23, 40, 43, 50, 53, 59]
    opening = np.interp(range(60), rows, [0, 0, 0.9, 0.9, 0.3, 0.3, 0.9, 0.9, 0.02, 0.02, 0.02, 0.02])
    assert find_closings(motion_of(opening[:, None]), [0]) == [
        Closing(arm=0, first=15, last=20),
        Closing(arm=0, first=43, last=59),
    ]


def test_zeros_that_are_a_quarter_turn_off_are_found_from_the_joints_alone():
    rig = Rig("so101", Setup(arms=1))
    turns = np.linspace(0, 6 * np.pi, 40)
    path = np.column_stack(
        [0.1 * np.sin(turns / 3), -0.06 + 0.07 * np.cos(turns / 2), 0.07 + 0.065 * np.cos(turns)]
    )
    true, kinematics = np.vstack([reaching(rig, path), np.tile(rig.start, (10, 1))]), Kinematics(rig)
    (usual,) = likely_conventions(kinematics, [motion_of(true)])
    assert not usual.offsets.any() and (usual.signs == 1).all()

    recorded = true * (1, -1, 1, 1, 1, 1) + np.radians([0, 90, 90, 0, 0, 0])
    guesses = likely_conventions(kinematics, [motion_of(recorded)])
    assert any(np.allclose(guess.signs * recorded + guess.offsets, true) for guess in guesses)

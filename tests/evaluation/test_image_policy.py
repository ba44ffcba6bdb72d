from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from foldline.craft.learning.frames import View
from foldline.datasets import open_dataset
from foldline.evaluation.envs.task_env import open_job
from foldline.evaluation.learning.chunks import Plans
from foldline.evaluation.learning.from_runs import card_of, footage_of
from foldline.evaluation.learning.grasps import Goals, closed_rows
from foldline.evaluation.learning.image_policy import ImageActor, ImagePolicy, hand_poses
from foldline.evaluation.learning.image_training import Footage, train_image_policy
from foldline.evaluation.learning.locators import augmented
from foldline.jobs.runs.access import job_of
from foldline.jobs.runs.attempt import load_rollout
from foldline.jobs.runs.run import Run
from foldline.reporter import Reporter
from foldline.sim1.cameras import intrinsics, own_pose
from foldline.sim1.motion.ik import solve_joints
from foldline.sim1.motion.poses import GAP, PITCH, poses_of
from foldline.sim1.rigs import Rig
from tests.commands import foldline

TOP, WRIST = "observation.images.top", "observation.images.wrist"
CAMERAS = {
    TOP: "top = {mount = 'overhead', height = 32, width = 48}",
    WRIST: "wrist = {mount = 'left_wrist', height = 48, width = 64, eye=[0.01, 0, 0], target=[0.1, 0, -1]}",
}


class Robot:
    """ALOHA, whose left hand comes down on a spot and closes. One camera sees that spot and nothing else."""

    def __init__(self, key, *changes):
        self.job = open_job("fold_towel", ["rig=aloha", "fps=5", f"cameras={{{CAMERAS[key]}}}", *changes])
        self.key, self.rig, self.size = key, Rig("aloha"), self.job.schema.cameras[key]
        view = View(height=self.size.height, width=self.size.width, fixed=key == TOP)
        self.card = card_of(self.job, self.rig, {key: view})
        self.hover = poses_of(self.rig, [self.rig.start])
        self.hover[0, 0, :3], self.hover[0, 0, PITCH], self.hover[..., GAP] = (-0.15, 0, 0.12), 1.3, 0.04
        self.start = solve_joints(self.rig, self.rig.start, self.hover.repeat(5, axis=0), 5)[0][-1]

    def pixel(self, joints, point):
        ((name, camera),) = self.job.recipe.cameras.items()
        pose = own_pose(name, camera, self.rig)
        pose = pose if self.key == TOP else self.rig.pose(joints).camera_in_world["left_wrist"] @ pose
        return intrinsics(camera, self.size, self.rig).project(pose, np.array([point]))[0, :2]

    def picture(self, joints, y):
        blank = np.full((self.size.height, self.size.width, 3), 60, np.uint8)
        middle = (16 * self.pixel(joints, (-0.15, y, 0.01))).round().astype(int).tolist()
        return cv2.circle(blank, middle, 40, (250, 200, 40), -1, cv2.LINE_AA, 4)

    def reaching(self, y, towards=None):
        poses, under_way = self.hover.repeat(18, axis=0), np.interp(range(18), (1, 9), (0, 1))
        poses[:, 0, 1], poses[:, 0, 2], poses[11:, 0, GAP] = (
            (towards or y) * under_way,
            0.12 - 0.11 * under_way,
            0,
        )
        joints = np.float32(solve_joints(self.rig, self.start, poses, 5)[0])
        frames = np.array([self.picture(row, y) for row in joints[:-1]])
        return Footage(state=joints[:-1], action=joints[1:], frames={self.key: frames})

    def end(self, policy, y):
        actor, state = ImageActor(policy, self.rig, self.job.schema), np.float32(self.start)
        for _ in range(16):
            state = actor({"observation.state": state, self.key: self.picture(state, y)})
        return poses_of(self.rig, [state])[0, 0]


@pytest.mark.parametrize(("key", "reach"), [(TOP, 0.12), (WRIST, 0.05)])
def test_it_grasps_where_only_the_picture_says_and_is_the_same_once_saved(tmp_path, key, reach):
    robot = Robot(key)
    episodes = list(map(robot.reaching, np.linspace(-reach, reach, 12)))
    policy = train_image_policy(robot.card, robot.rig, episodes, steps=200)
    policy.save(tmp_path / "policy")
    for y in (-0.8 * reach, 0.8 * reach):
        end = robot.end(ImagePolicy.load(tmp_path / "policy"), y)
        assert np.array_equal(end, robot.end(policy, y))
        assert end[:3] == pytest.approx((-0.15, y, 0.01), abs=0.3 * reach) and end[GAP] < 0.01


def test_an_episode_of_no_weight_is_not_learnt_from():
    robot = Robot(TOP)
    episodes = [robot.reaching(y, towards) for towards in (0.1, -0.1) for y in (-0.05, 0.05)]
    for weights, y in (([1.0, 0], 0.1), ([0, 1.0], -0.1)):
        policy = train_image_policy(robot.card, robot.rig, episodes, np.repeat(weights, 2), steps=60)
        assert robot.end(policy, 0.05)[1] == pytest.approx(y, abs=0.06)


def test_a_late_frame_goes_with_the_pose_that_its_own_hand_had_then():
    robot = Robot(WRIST, "sensors.cameras.wrist.latency=[0.3, 0.5]")
    state = robot.reaching(0.05).state + np.linspace(0, 0.1, 17, dtype=np.float32)[:, None]
    filmed, true = (
        ImagePolicy(robot.card).as_filmed(robot.rig, state, [1, 6, -1]),
        hand_poses(robot.rig, state),
    )
    assert torch.allclose(filmed[:, 0], true[[0, 4, -3], 0], atol=1e-5)
    assert torch.allclose(filmed[:, 1], true[[1, 6, -1], 1], atol=1e-5)


def test_a_wrist_locator_has_the_renderers_geometry():
    robot, point = Robot(WRIST), (-0.13, 0.03, 0.01)
    locator, hand = ImagePolicy(robot.card).wrist, hand_poses(robot.rig, robot.start[None])[:, 0]
    seen = locator.project(WRIST, hand, torch.tensor([[point]])).detach()
    assert 32 * seen[0, 0].numpy() + (31.5, 23.5) == pytest.approx(robot.pixel(robot.start, point), abs=0.01)
    assert locator.cast(WRIST, hand, seen, torch.tensor([0.01]))[0, 0].tolist() == pytest.approx(
        point, abs=1e-5
    )


def test_a_fixed_locator_has_the_renderers_geometry():
    robot, point = Robot(TOP), (-0.13, 0.08, 0.01)
    seen = robot.card.calibrations[TOP].seen(torch.tensor(point)).numpy()
    assert 24 * seen + (23.5, 15.5) == pytest.approx(robot.pixel(robot.start, point), abs=0.01)


def test_a_taut_rope_lies_along_the_pull_however_the_hand_is_turned():
    robot = Robot(WRIST)
    joints = np.float32([robot.start] * 3)
    joints[:, robot.rig.joints.index("left_wrist_rotate")] += (-0.7, 0, 0.7)
    locator, hands = ImagePolicy(robot.card).wrist, hand_poses(robot.rig, joints)
    left, right = hands[..., :3, 3].unbind(1)
    rope = locator.project(WRIST, hands[:, 0], torch.stack([left, left.lerp(right, 0.2)], dim=1)).detach()
    held, further = (torch.dstack([rope, torch.ones(3, 2)]) @ locator.along_the_pull(hands)[WRIST].mT).unbind(
        1
    )
    assert rope[:, 1, 0].std() > 0.1 and held.abs().max() < 1e-5
    assert further[:, 0].min() > 0.1 and further[:, 1].abs().max() < 1e-4


def test_a_gripper_that_begins_closed_or_quivers_has_not_grasped():
    openings = np.array([[0, 0, 1, 0.3, 0.2, 0.3, 0.2, 0.5, 0.3]]).T
    assert closed_rows(openings, np.array([[0.25], [0.4]]))[:, 0].tolist() == [0, 0, 0, 0, 1, 1, 1, 0, 0]


def test_each_hands_goals_are_its_own_next_grasp_and_release():
    closed = np.array([[0, 0, 1, 1, 0, 0, 1, 1], [0, 0, 0, 0, 0, 1, 0, 0]], bool).T
    hands = np.broadcast_to(np.arange(8.0)[:, None, None, None], (8, 2, 4, 4))
    goals = Goals.of(hands, closed)
    assert np.where(goals.approaching, goals.grasp[..., 0, 3], -1).T.tolist() == [
        [2, 2, -1, -1, 6, 6, -1, -1],
        [5, 5, 5, 5, 5, -1, -1, -1],
    ]
    assert goals.release[closed][:, 0].tolist() == [4, 4, 6, 7, 7]
    assert np.argwhere(goals.early).tolist() == [[0, 0], [0, 1], [1, 1], [4, 0]]


def test_a_point_in_an_augmented_picture_maps_back_to_where_it_was():
    picture = cv2.circle(np.zeros((48, 64, 3), np.uint8), (38, 20), 3, (255, 255, 255), -1)
    changed, maps = augmented([picture] * 30, np.random.default_rng(0), (1.3, 0.25, 0.3, 0.3), mirror=True)
    spots = np.array([np.argwhere(one[..., 0] > 110).mean(axis=0)[::-1] for one in changed.numpy()])
    points = np.column_stack([(spots - (31.5, 23.5)) / 32, np.ones(30)])
    assert spots.std(axis=0).min() > 3 and set(np.sign(np.linalg.det(maps[..., :2]))) == {-1, 1}
    assert np.abs(32 * np.einsum("nij,nj->ni", maps, points) + (31.5, 23.5) - (38, 20)).max() < 0.5


def test_overlapping_chunks_are_averaged():
    plans, actions = Plans(fps=10), []
    for frame in range(5):
        if plans.due:
            plans.add(np.full((4, 1), frame, np.float32))
        actions.append(plans.next_action().item())
    assert actions == [0, 0, 1, 1, 3]


MOVED_CAMERA = """
task = "fold_towel"
episodes = 3
fps = 5
cloth.vertices = 11
craft.backend = "none"
cameras.top = { mount = "overhead", height = 96, width = 128 }

[look]
fabric = "plain"
fabric_colours = "#1020f0"
table = "laminate"
table_colours = "#d8d0c0"
fixed_cameras = { shift = 0.15, fovy_deg = 8 }
"""


@pytest.mark.slow
def test_each_episode_is_labelled_through_the_fixed_camera_that_filmed_it(tmp_path):
    (tmp_path / "moved.toml").write_text(MOVED_CAMERA)
    run = Run(tmp_path / "run")
    result = foldline("generate", tmp_path / "moved.toml", "--out", run.folder, "--workers", 1)
    assert result.returncode == 0, result.stderr
    episodes = open_dataset(run.dataset).episodes
    card, _, footage = footage_of(job_of(run), episodes, Reporter(), run)
    own, usual = [], []
    for episode, read in zip(episodes, footage, strict=True):
        towel = torch.tensor(load_rollout(run.attempt(episode.provenance["attempt"])).vertices[0]).float()
        frame = read.frames[TOP][0].astype(int)
        found = np.argwhere(frame[..., 2] > 2 * frame[..., 0] + 20).mean(axis=0)[::-1]
        found = (found - (np.array(frame.shape[1::-1]) - 1) / 2) * 2 / frame.shape[1]
        for errors, cameras in ((own, read.cameras), (usual, card.calibrations)):
            errors.append(np.linalg.norm(cameras[TOP].seen(towel).mean(dim=0).numpy() - found))
    assert max(own) < 0.03 < np.mean(usual) / 2


def test_a_fixed_locator_learns_to_look_where_each_episodes_own_camera_saw_the_grasp():
    robot = Robot(TOP)
    episodes = list(map(robot.reaching, np.linspace(-0.12, 0.12, 6)))
    moved, pose = robot.card.calibrations[TOP], np.reshape(robot.card.calibrations[TOP].pose, (4, 4)).copy()
    pose[0, 3] -= 0.25
    wrong = {TOP: moved.model_copy(update={"pose": tuple(pose.ravel())})}
    card = robot.card.model_copy(update={"calibrations": wrong})
    told = [replace(one, cameras=robot.card.calibrations) for one in episodes]
    true, found = (
        train_image_policy(c, robot.rig, e, steps=3) for c, e in ((robot.card, episodes), (card, told))
    )
    misled = train_image_policy(card, robot.rig, episodes, steps=3)
    assert torch.equal(found.fixed.linear.weight, true.fixed.linear.weight)
    assert not torch.equal(misled.fixed.linear.weight, true.fixed.linear.weight)

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from foldline.datasets import VideoArray, VideoFile
from foldline.datasets.lag import best_lag
from foldline.errors import BadInput
from foldline.jobs.attempts.render import clean_frames, render_episode
from foldline.jobs.attempts.simulate import run_attempts
from foldline.jobs.init import write_starter
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.runs.attempt import load_attempt, motion_episode, save_attempt
from foldline.jobs.runs.plan import plan_attempt
from foldline.jobs.scene_fit import find_sensors
from foldline.real2sim.sensors.video import find_gains, watch
from foldline.sim1.rigs import Rig
from foldline.sim1.sensors import Sensors
from foldline.sim1.simulator import Simulator
from scripts.check_tasks import job_for
from scripts.sensors.planted import read_back
from scripts.sensors.recordings import cloth_fold, one_arm

FPS, TOP = 15, "observation.images.top"
SMALL = (
    "rig=so101",
    f"fps={FPS}",
    "cloth.vertices=15",
    "cameras={top = {height = 96, width = 128}, left_wrist = {height = 48, width = 64}}",
)
FAULTS = (
    "sensors={command_delay = 0.15, backlash_deg = 0.3, encoder_step_deg = 0.2, encoder_noise_deg = 0.1}",
    "sensors.camera={latency = 0.2, dropped = 0.15, noise = 6}",
    "sensors.cameras.left_wrist={latency = 0.067}",
)


@pytest.fixture(scope="module")
def planted(solver):
    job = job_for("fold_towel", *SMALL, *FAULTS)
    return job, run_attempts(job, [0], worlds=2)[0]


@pytest.fixture(scope="module")
def recorded(planted, tmp_path_factory):
    job, (plan, _, rollout) = planted
    return read_back(job, [(plan, rollout)], tmp_path_factory.mktemp("recorded"))


def test_by_default_only_the_cameras_colours_vary_and_faults_change_nothing_else_in_a_plan():
    off = ("sensors.vary_colour=false",)
    usual, plain, faulty = (
        plan_attempt(job_for("fold_towel", *SMALL, *more), 2) for more in ((), off, FAULTS)
    )
    assert plain.sensors == Sensors() != faulty.sensors
    assert faulty.model_copy(update={"sensors": Sensors()}) == plain
    varied = {"exposure", "white_balance", "tint", "contrast", "noise", "seed"}
    assert [set(one.model_dump(exclude_defaults=True)) for one in usual.sensors.cameras.values()] == [
        varied
    ] * 2
    assert usual.sensors.model_copy(update={"cameras": {}}) == Sensors()


def test_each_attempt_and_camera_draws_its_own_whatever_else_is_set():
    def exposures(index, *more):
        job = job_for("fold_towel", *SMALL, "sensors.camera.exposure=[-1,1]", *more)
        return [camera.exposure for camera in plan_attempt(job, index).sensors.cameras.values()]

    assert len({*exposures(0), *exposures(1)}) == 4
    assert exposures(0, "sensors.camera.latency=[0,1]", "sensors.backlash_deg=1") == exposures(0)
    assert exposures(0, "sensors.cameras.top.exposure=0") == [0, exposures(0)[1]]


def test_the_stand_in_may_have_sensors_of_its_own():
    job = job_for("fold_towel", "reference.stand_in.set=['sensors.command_delay=0.1']")
    assert [plan_attempt(each, 0).sensors.command_delay for each in (job, job.stand_in())] == [0, 0.1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("sensors.command_delay=80", "sensors.command_delay: must lie between 0 and 0.5 s"),
        ("sensors.camera.dropped=[5,10]", "sensors.camera.dropped: must lie between 0 and 0.9 as a share"),
        ("sensors.latency=0.1", "or sensors.camera.latency or sensors.cameras.NAME.latency?"),
        ("sensors.cameras.tpo.noise=1", "unknown camera 'tpo'. Did you mean 'top'?"),
    ],
)
def test_a_mistake_is_named(change, message):
    with pytest.raises(BadInput, match=re.escape(message)):
        plan_attempt(job_for("fold_towel", *SMALL, change), 0)


def test_an_attempt_keeps_its_sensors_and_one_from_before_them_loads(planted, tmp_path):
    _, result = planted
    save_attempt(folder := tmp_path / "attempt", *result)
    assert load_attempt(folder).plan.sensors == result[0].sensors

    fields = json.loads((folder / "attempt.json").read_text())
    del fields["plan"]["sensors"]
    (folder / "attempt.json").write_text(json.dumps(fields))
    assert load_attempt(folder).plan.sensors == Sensors()


def test_a_delay_acts_in_the_physics_and_the_export_replays_alike(planted, recorded, solver):
    (job, (plan, verdict, rollout)), rig = planted, Rig("so101")
    exported = job.joint_map(rig).to_rig(recorded.episodes[0])
    prompt, again = (
        Simulator(rig, solver, sensors=sensors).play(plan.tabletop, exported.state[0], exported.action, FPS)
        for sensors in (None, plan.sensors)
    )

    assert verdict is job.task.judge(plan.tabletop, again) is None
    assert best_lag(rollout.state, prompt.state, 1 / FPS) == pytest.approx(0.15 * FPS, abs=0.3)
    assert rollout.holding.argmax(axis=0) - prompt.holding.argmax(axis=0) == pytest.approx(
        [2.25, 2.25], abs=1
    )
    # The script waited for the arms, so they end where they were sent.
    np.testing.assert_allclose(rollout.state[-1], rollout.action[-1], atol=0.03)


def test_a_script_leads_its_backlash_so_the_arms_go_where_they_would_without(solver):
    plain, slack = (
        run_attempts(job_for("fold_towel", *SMALL, f"sensors.backlash_deg={width}"), [0], worlds=2)[0]
        for width in (0, 3)
    )
    lead, miss = (
        np.degrees(getattr(slack[2], key) - getattr(plain[2], key))[:, :4] for key in ("action", "state")
    )

    assert slack[1] is None
    assert np.median(np.abs(lead)) == pytest.approx(1.5, abs=0.1) and np.median(np.abs(miss)) < 0.2


def test_settling_waits_for_actions_that_are_on_their_way(planted, solver):
    rig = Rig("so101")
    simulator = Simulator(rig, solver, sensors=Sensors(command_delay=0.4))
    simulator.reset(planted[1][0].tabletop, rig.start)
    simulator.step(rig.start + 0.05, 0.1)
    assert simulator.state[0] == pytest.approx(rig.start[0], abs=1e-3)
    simulator.settle()
    assert simulator.state[0] == pytest.approx(rig.start[0] + 0.05, abs=0.01)


def test_the_export_and_the_descriptors_see_the_same_readings_and_what_was_sent(planted, recorded):
    job, (plan, _, rollout) = planted
    exported = job.joint_map(Rig("so101")).to_rig(recorded.episodes[0])

    np.testing.assert_allclose(exported.state, motion_episode(plan, rollout, FPS).state, atol=1e-6)
    np.testing.assert_allclose(exported.action, rollout.action, atol=1e-6)
    scatter = np.degrees(exported.state - rollout.state)[:, :5].std()
    assert scatter == pytest.approx(np.hypot(0.1, 0.2 / 12**0.5), rel=0.1)


def test_given_frames_pass_through_the_sensors_with_their_depth_and_masks(planted, tmp_path):
    plan, rollout = planted[1][0], planted[1][2]
    job = job_for("fold_towel", *SMALL, *FAULTS, "export={depth = true, masks = true, vertices = true}")
    steady = {
        name: one.model_copy(update={"contrast": 0, "exposure": 0})
        for name, one in plan.sensors.cameras.items()
    }
    plan = plan.model_copy(update={"sensors": plan.sensors.model_copy(update={"cameras": steady})})
    rollout = replace(rollout, **{k: getattr(rollout, k)[10:40] for k in ("state", "action", "vertices")})
    clean = list(clean_frames(job, plan, rollout))
    numbered = (
        {key: replace(frame, rgb=np.full_like(frame.rgb, 20 + 7 * row)) for key, frame in frames.items()}
        for row, frames in enumerate(clean)
    )
    episode = render_episode(job, plan, rollout, tmp_path, numbered)
    rows = np.round((episode.videos[TOP].read().mean(axis=(1, 2, 3)) - 20) / 7).astype(int)

    assert (np.arange(30) - rows)[3:].min() == 3
    np.testing.assert_array_equal(episode.side[f"shown.{TOP}"], rows)
    np.testing.assert_array_equal(episode.side[f"mask.{TOP}"], [clean[row][TOP].mask for row in rows])
    np.testing.assert_allclose(
        episode.side[f"depth.{TOP}"], [1000 * clean[r][TOP].depth for r in rows], atol=1
    )


def test_planted_faults_are_recovered_from_an_export(planted, recorded):
    found = {(each.camera, each.key): each.bounds for each in find_sensors(planted[0], recorded)}
    expected = {
        (None, "command_delay"): (0.15, 0.5 / FPS),
        (None, "backlash_deg"): (0.3, 0.25),
        (None, "encoder_step_deg"): (0.2, 0.001),
        (None, "encoder_noise_deg"): (0.1, 0.03),
        ("top", "latency"): (0.2, 1 / FPS),
        ("left_wrist", "latency"): (0.067, 1 / FPS),
        ("left_wrist", "dropped"): (0.15, 0.08),
        ("top", "noise"): (6, 2),
    }
    for key, (value, tolerance) in expected.items():
        assert found[key] == pytest.approx((value, value), abs=tolerance), key


def test_gains_are_found_relative_to_the_usual_episode(recorded):
    frames = recorded.episodes[0].videos[TOP].read(range(20)) / 255
    stops = np.array([(0, 0, 0), (-0.5, -0.5, -0.5), (0.2, 0, -0.2), (0, 0, 0), (-0.1, 0.2, -0.1)])
    # A plain power law is near enough to sRGB's curve, and is not what the estimate uses.
    videos = [
        VideoArray((255 * frames * 2 ** (each / 2.2)).clip(0, 255).round().astype("u1")) for each in stops
    ]
    expected = [(0, 0, 0), (-0.5, 0, 0), (0, 0.4, 0), (0, 0, 0), (0, 0, 0.3)]
    np.testing.assert_allclose(find_gains([watch(video) for video in videos]), expected, atol=0.07)


@pytest.mark.parametrize("kind", ["black", "frozen", "damaged", "missing", "short"])
def test_video_that_shows_nothing_gives_no_latency_and_says_why(planted, recorded, tmp_path, kind):
    episode = recorded.episodes[0]
    first = episode.videos[TOP].read([0] * len(episode))
    (tmp_path / "cut.mp4").write_bytes(b"not a video")
    videos = {"black": VideoArray(0 * first), "frozen": VideoArray(first), "short": VideoArray(first[:3])}
    videos["damaged"] = VideoFile(tmp_path / "cut.mp4", len(episode))
    episode = replace(episode, videos={TOP: videos[kind]} if kind in videos else {})
    if kind == "short":
        episode = replace(episode, time=episode.time[:3], state=episode.state[:3], action=episode.action[:3])
    findings = find_sensors(planted[0], replace(recorded, episodes=[episode]))

    assert not any(each.bounds for each in findings if each.key in ("latency", "dropped"))
    why = next(each.remark for each in findings if (each.camera, each.key) == ("top", "latency"))
    assert re.search("video|picture", why)


@pytest.mark.usefixtures("no_camera_fitted")
def test_init_writes_what_it_finds_and_says_what_the_ranges_are(planted, tmp_path):
    job, (plan, _, rollout) = planted
    read_back(job, [(plan, rollout)], tmp_path)
    write_starter(path := tmp_path / "r.toml", "fold_towel", None, str(next(tmp_path.glob("*/dataset"))))
    sensors, text = read_recipe(path).sensors, path.read_text()

    assert sensors.command_delay == pytest.approx((0.15, 0.15), abs=0.5 / FPS)
    assert sensors.cameras["top"].latency == pytest.approx((0.2, 0.2), abs=1 / FPS)
    assert sensors.cameras["left_wrist"].latency == pytest.approx((0.067, 0.067), abs=1 / FPS)
    assert re.search(r"# .*percentile.*\n\[sensors\]", text)


def test_a_real_servos_lag_and_step_are_found(shared):
    _, findings = one_arm(shared("data/lerobot_samples/v30_so101_no_video"))
    found = {each.key: each.bounds for each in findings}
    # Its state trails by about 4 frames. The rig's own servos account for between 1 and 2 of them.
    assert 30 * np.array(found["command_delay"]) == pytest.approx(2.5, abs=0.5)
    assert found["encoder_step_deg"] == pytest.approx((360 / 4096,) * 2, rel=0.1)


def test_arms_guided_by_hand_reveal_their_cameras_and_not_their_servos(shared):
    found = {(each.camera, each.key): each for each in cloth_fold(shared("data/so101_cloth_fold"))}
    assert found[None, "command_delay"].bounds is None and "copies" in found[None, "backlash_deg"].remark
    assert (
        found[None, "encoder_step_deg"].bounds == (0, 0)
        and "0.08789" in found[None, "encoder_step_deg"].remark
    )
    assert all(
        found[camera, "latency"].bounds and found[camera, "dropped"].bounds for camera in ("cam0", "cam1")
    )

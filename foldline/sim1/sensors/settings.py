"""The recipe's `[sensors]` section. By default only the cameras' colours and noise vary."""

from typing import Annotated

from pydantic import Field

from foldline.settings import Range, Settings, within

LONGEST_DELAY = 0.5  # s
LONGEST_LATENCY = 1.0  # s
MOST_BACKLASH_DEG = 5.0


class CameraSensorSettings(Settings):
    """A camera's faults. Each camera draws its own values."""

    latency: Annotated[Range, within(0, LONGEST_LATENCY, "s")] | None = None
    """s by which its pictures are older than the joints in the same row. Rounded to whole frames."""
    dropped: Annotated[Range, within(0, 0.9, "as a share of the frames")] | None = None
    """The share of frames that are lost, so that the one before is repeated."""
    exposure: Annotated[Range, within(-4, 4, "stops")] | None = None
    """Stops: 1 doubles the light, and -1 halves it."""
    white_balance: Annotated[Range, within(-2, 2, "stops")] | None = None
    """Stops of red over blue. Positive is warmer."""
    tint: Annotated[Range, within(-2, 2, "stops")] | None = None
    """Stops of green over red and blue."""
    defocus: Annotated[Range, within(0, 20, "pixels")] | None = None
    """The standard deviation of the blur, in pixels."""
    shutter: Annotated[Range, within(0, 0.2, "s")] | None = None
    """s for which the shutter is open, which blurs what moves. At most one frame is used."""
    noise: Annotated[Range, within(0, 50, "levels of 255")] | None = None
    """The standard deviation of each pixel's red, green and blue, in levels of 255."""
    jpeg_quality: Annotated[Range, within(1, 100)] | None = None
    """Of a camera that sends JPEG frames, as most USB ones do. This comes before the dataset's own codec."""
    occlusion: Annotated[Range, within(0, 0.9, "as a share of the frames")] | None = None
    """The share of frames in which something close to the lens hides part of the view."""
    occlusion_size: Annotated[Range, within(0.01, 0.5, "as a share of the picture")] | None = None
    """The most of the picture that it hides, as a share. By default 0.15."""
    contrast: Annotated[Range, within(-1, 1, "stops")] | None = None
    """Stops of its tone curve's slope at middle grey."""


USUAL_VARIATION = CameraSensorSettings(
    exposure=(-0.3, 0.3),
    white_balance=(-0.15, 0.15),
    tint=(-0.06, 0.06),
    contrast=(-0.15, 0.15),
    noise=(0, 2),
)


class TrackerSettings(Settings):
    """The faults of the tracker that reports the object's keypoints."""

    noise: Annotated[Range, within(0, 0.05, "m")] = (0, 0)
    """The standard deviation of each reading, along each axis."""
    lost: Annotated[Range, within(0, 0.9, "as a share of the readings")] = (0, 0)
    """The share of the time for which a point is lost, though no arm hides it."""
    latency: Annotated[Range, within(0, LONGEST_LATENCY, "s")] = (0, 0)
    """s by which readings are older than the joints in the same row. Rounded to whole frames."""


class SensorSettings(Settings):
    """How the arms and the cameras fall short of perfect ones, from attempt to attempt."""

    hand_guided: bool = False
    """Each action is the next state, as when arms are moved by hand. There is then no delay or backlash."""
    vary_colour: bool = True
    """Each episode draws a camera's exposure, white balance, tint, contrast and noise, where they are not
    set."""
    command_delay: Annotated[Range, within(0, LONGEST_DELAY, "s")] = (0, 0)
    """The time before an action reaches the servos, which then lag as the rig's do."""
    backlash_deg: Annotated[Range, within(0, MOST_BACKLASH_DEG, "degrees")] = (0, 0)
    """How far a command must turn back before its joint does. Each joint draws its own."""
    encoder_step_deg: Annotated[Range, within(0, 5, "degrees")] = (0, 0)
    """The recorded state is a multiple of this. 4096 steps to a turn are 0.0879."""
    encoder_noise_deg: Annotated[Range, within(0, 5, "degrees")] = (0, 0)
    """The standard deviation of each reading, before it is rounded to a step."""
    encoder_offset_deg: Annotated[Range, within(-10, 10, "degrees")] = (0, 0)
    """How far a joint's zero is off, in the state and the action alike. Each arm joint draws its own."""
    keypoints: TrackerSettings = TrackerSettings()
    """For `export.keypoints`, and the Gymnasium environment."""
    camera: CameraSensorSettings = CameraSensorSettings()
    """For every camera."""
    cameras: dict[str, CameraSensorSettings] = Field(default_factory=dict)
    """By a camera's name, the keys in which it differs from [sensors.camera]."""

    def of_camera(self, name: str) -> CameraSensorSettings:
        """That camera's own keys, over those for every camera, over the usual variation."""
        layers = USUAL_VARIATION if self.vary_colour else (), self.camera, self.cameras.get(name, ())
        return self.camera.model_copy(update={key: bounds for own in layers for key, bounds in own if bounds})

"""What an export declares: the reference's own features where those are valid, and repairs elsewhere."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from foldline.datasets.episode import (
    ACTION,
    ENVIRONMENT,
    STATE,
    CameraFormat,
    Dataset,
    Schema,
    spaced_episodes,
)
from foldline.datasets.instructions import instruction_keys
from foldline.datasets.lerobot.writing.columns import (
    INDICES,
    NUMBERS,
    Derivation,
    Features,
    checked_derivation,
    is_task_annotation,
)
from foldline.datasets.lerobot.writing.remux import decoding_lead
from foldline.datasets.other_columns import columns_left_out
from foldline.datasets.video.decoding import as_file
from foldline.datasets.video.encoding import IMAGE, can_write, pixel_format, why_not
from foldline.errors import BadInput

Feature = Mapping[str, Any]


_MOST_CHECKED = 100  # Episodes
_NO_CAMERAS = f"With no cameras, the state is repeated as {ENVIRONMENT}, which ACT then needs."


def vector(names: Sequence[str]) -> Feature:
    """A state or an action."""
    return {"dtype": "float32", "shape": [len(names)], "names": list(names)}


def bookkeeping(key: str) -> Feature:
    """The timestamp, or one of the indices."""
    return {"dtype": "float32" if key == "timestamp" else "int64", "shape": [1], "names": None}


def camera_feature(camera: CameraFormat, fps: int) -> Feature:
    """Video, or embedded images."""
    axes = {"shape": [camera.height, camera.width, 3], "names": ["height", "width", "channels"]}
    if camera.codec == IMAGE:
        return {"dtype": "image", **axes}
    details = {
        "video.height": camera.height,
        "video.width": camera.width,
        "video.codec": camera.codec,
        "video.pix_fmt": pixel_format(camera.height, camera.width),
        "video.fps": fps,
        "video.channels": 3,
        "has_audio": False,
        "is_depth_map": False,
    }
    return {"dtype": "video", **axes, "info": details}


def number_fault(declared: Feature | None, shape: Sequence[int], kind: str = "") -> str | None:
    """Why `declared` does not describe numbers of this shape, whose `dtype` has `kind` in its name."""
    if declared is None:
        return "the reference declares no such feature"
    if declared.get("dtype") not in NUMBERS or kind not in declared["dtype"]:
        return f"the reference declares it as {declared.get('dtype')}"
    if declared.get("shape") != list(shape):
        return f"the reference declares shape {declared.get('shape')} for it"
    return None


def camera_fault(declared: Feature | None, camera: CameraFormat, fps: int) -> str | None:
    """Why LeRobot would misread pictures like these, if they were `declared` so."""
    if declared is None:
        return "the reference declares no such feature"
    names, size = declared.get("names"), [camera.height, camera.width]
    if not isinstance(names, list) or len(names) != 3:
        return "the reference does not name its three axes"
    if declared.get("shape") != ([*size, 3] if names[2] in ("channel", "channels") else [3, *size]):
        return f"the reference's shape {declared.get('shape')} with axes {names} does not fit the pictures"
    if declared.get("dtype") != ("image" if camera.codec == IMAGE else "video"):
        return f"the reference declares it as {declared.get('dtype')}"
    if camera.codec == IMAGE:
        return None
    details = declared.get("info") or declared.get("video_info") or {}
    for name, true in camera_feature(camera, fps)["info"].items():
        given = details.get(name, true)
        if given != true and not (
            name == "video.pix_fmt" and can_write(camera.codec, size[0], size[1], given)
        ):
            return f"the reference gives {name} as {given}, where the export has {true}"
    return None


@dataclass(frozen=True, kw_only=True)
class Form:
    """How an export stores its episodes."""

    schema: Schema
    features: Features
    """The `features` of `meta/info.json`."""
    repairs: tuple[str, ...] = ()
    """A sentence for each way in which it departs from what was asked for."""
    filled: tuple[str, ...] = ()
    """A sentence for each of the reference's features that is kept, though Foldline does not simulate it."""
    derived: Mapping[str, Derivation] = field(default_factory=dict, compare=False)
    """How those features are worked out for an episode that did not record them."""
    exact: bool = False
    """Whether its rate, robot type and features are the reference's, as LeRobot's merge demands."""
    leads: Mapping[str, int] = field(default_factory=dict)
    """By camera, how many frames early its frames are stamped for decoding."""

    def joinable_to(self, like: Dataset) -> "Form":
        """Stamped as the video of `like` is, one file of which is read for each H.264 camera.

        LeRobot's merge joins video files end to end, and crashes if the stamps go back at the joint.
        """
        leads = {}
        for key in (key for key, camera in self.schema.cameras.items() if camera.codec == "h264"):
            videos = (episode.videos[key] for episode in like.episodes if key in episode.videos)
            if self.exact and (file := next(map(as_file, videos), None)):
                leads[key] = decoding_lead(file.path)
        return replace(self, leads=leads)

    def trainable(self) -> "Form":
        """With an input that LeRobot's ACT accepts, even if the reference has none."""
        if self.schema.cameras or ENVIRONMENT in self.features:
            return self
        features = {**self.features, ENVIRONMENT: self.features[STATE]}
        return replace(self, features=features, repairs=(*self.repairs, _NO_CAMERAS), exact=False)


def writable(schema: Schema, like: Dataset | None = None) -> tuple[Schema, list[str]]:
    """The closest schema that can be exported, and a sentence for each change. See `form_of`."""
    form = form_of(schema, like)
    return form.schema, [*form.repairs, *form.filled]


def plain_form(schema: Schema) -> Form:
    """`schema` as LeRobot's recorder would declare it. It must need no repair."""
    for key, camera in schema.cameras.items():
        _check_name(key)
        if not can_write(camera.codec, camera.height, camera.width):
            raise ValueError(f"pass the schema through writable() first: {why_not(camera.codec)}")
    if schema.fps != round(schema.fps):
        raise ValueError(f"pass the schema through writable() first: {schema.fps:g} fps is not whole")
    return Form(schema=schema, features=_own_features(schema)).trainable()


def form_of(wanted: Schema, like: Dataset | None = None) -> Form:
    """The form for episodes of `wanted`, with every feature of `like` that is valid spelled as it is there.

    Giving it the resulting schema in place of `wanted` changes nothing.
    """
    schema, repairs = _storable(wanted, like)
    features = _own_features(schema)
    if like is None:
        return Form(schema=schema, features=features, repairs=tuple(repairs)).trainable()
    repairs += columns_left_out(like.schema, schema)
    if like.features:
        repairs += _adopt(features, schema, like)
    else:
        repairs.append("The reference is not a LeRobot dataset, so its features are declared afresh.")
    extras = _extras(features, like)
    exact = not repairs and like.schema == schema and features | extras.features == like.features
    features |= extras.features
    form = Form(
        schema=schema,
        features={key: features[key] for key in like.features if key in features} | features,
        repairs=(*repairs, *extras.repairs),
        filled=tuple(extras.filled),
        derived=extras.derived,
        exact=exact,
    )
    return form if exact else form.trainable()


def _check_name(key: str) -> None:
    if not re.fullmatch(r"[^./\\:{}\0][^/\\:{}\0]*", key):
        raise BadInput(f"The camera name '{key}' cannot name a folder. Use letters, digits, '.' and '_'.")


def _storable(wanted: Schema, like: Dataset | None) -> tuple[Schema, list[str]]:
    repairs, fps = [], max(round(wanted.fps), 1)
    asked = like.schema.fps if like and round(like.schema.fps) == fps else wanted.fps
    if fps != asked:
        repairs.append(f"LeRobot needs a whole frame rate, so the export is {fps} fps, not {asked:g}.")
    cameras: dict[str, CameraFormat] = {}
    for key, camera in wanted.cameras.items():
        _check_name(key)
        codec = like.schema.cameras.get(key, camera).codec if like else camera.codec
        if codec == IMAGE and not (like and key in like.features):
            repairs.append(f"{key} is exported as h264 video, and not as separate images.")
            codec = "h264"
        elif not can_write(codec, camera.height, camera.width):
            repairs.append(f"{key} is exported as h264 video, because {why_not(codec)}.")
            codec = "h264"
        cameras[key] = replace(camera, codec=codec)
    return replace(wanted, fps=fps, cameras=cameras), repairs


def _own_features(schema: Schema) -> dict[str, Feature]:
    return (
        {ACTION: vector(schema.action_names), STATE: vector(schema.state_names)}
        | {key: camera_feature(camera, int(schema.fps)) for key, camera in schema.cameras.items()}
        | {key: bookkeeping(key) for key in ("timestamp", *INDICES)}
    )


def _adopt(features: dict[str, Feature], schema: Schema, like: Dataset) -> list[str]:
    """Put the reference's declarations in `features` where they are true of the export. Gives the repairs."""
    faults: dict[str, list[str]] = {}
    for key, own in features.items():
        declared = like.features.get(key)
        if key in (STATE, ACTION) and own["shape"] != _own_features(like.schema)[key]["shape"]:
            continue  # Some of its columns are left out.
        if key not in schema.cameras:
            kind = "float" if key == "timestamp" else "int" if key in INDICES else ""
            fault = number_fault(declared, own["shape"], kind)
        elif schema.cameras[key] == like.schema.cameras.get(key):
            fault = camera_fault(declared, schema.cameras[key], int(schema.fps))
        else:  # Its codec was repaired, or the recipe asked for another size or camera.
            continue
        if fault:
            faults.setdefault(fault, []).append(key)
        elif declared:
            features[key] = declared
    return [
        f"{', '.join(keys)}: declared as LeRobot's recorder does, because {fault}."
        for fault, keys in faults.items()
    ]


@dataclass(frozen=True, kw_only=True)
class _Extras:
    features: dict[str, Feature] = field(default_factory=dict)
    repairs: list[str] = field(default_factory=list)
    filled: list[str] = field(default_factory=list)
    derived: dict[str, Derivation] = field(default_factory=dict)


def _extras(main: Features, like: Dataset) -> _Extras:
    """The reference's other features, as far as an export can have them."""
    extras, stored = _Extras(), like.episodes[0].extras if like.extras else {}
    recorded = spaced_episodes(like, _MOST_CHECKED) if like.extras else []
    for key in sorted({*like.features, *like.extras} - {*main, *like.schema.cameras}):
        feature, numeric, fault = like.features.get(key, {}), key in like.extras, None
        if numeric and (fault := number_fault(feature, shape := list(stored[key].shape[1:]) or [1])):
            feature = {"dtype": stored[key].dtype.name, "shape": shape, "names": None}
        if numeric and is_task_annotation(key):
            extras.filled.append(f"{key} repeats task_index.")
        elif numeric and (rule := checked_derivation(key, {**main, key: feature}, recorded)):
            extras.derived[key] = rule
            extras.filled.append(f"In synthetic episodes, {key} is {rule.meaning}.")
        elif feature.get("dtype") == "string" and instruction_keys([key]):
            extras.filled.append(f"{key} repeats the episode's instruction.")
        else:
            extras.repairs.append(f"{key} is left out, because Foldline does not simulate it.")
            continue
        extras.features[key] = feature
        if fault and like.features:
            extras.repairs.append(f"{key} is declared as its values are stored, because {fault}.")
    return extras

"""Finding an episode's pictures, in video files or embedded in its Parquet file."""

from dataclasses import replace

from foldline.datasets.episode import CameraFormat, Video
from foldline.datasets.faults import Faults
from foldline.datasets.lerobot.catalog import Entry
from foldline.datasets.lerobot.images import EmbeddedImages
from foldline.datasets.lerobot.info import Info
from foldline.datasets.lerobot.rows import Rows
from foldline.datasets.storage.folder import File, Folder
from foldline.datasets.video.decoding import RemoteVideo, VideoFile
from foldline.datasets.video.mp4 import read_header
from foldline.errors import BadInput
from foldline.limits import TooLarge

_CODEC_NAMES = {"mp4v": "mpeg4", "avc1": "h264", "libx264": "h264", "libsvtav1": "av1", "h265": "hevc"}


class CameraFinder:
    """Checks each episode's pictures against the metadata. Files at hand are believed over declarations."""

    def __init__(self, folder: Folder, info: Info, declared: dict[str, CameraFormat], faults: Faults) -> None:
        self._folder, self._info, self._declared, self._faults = folder, info, declared, faults
        self._embedded = [key for key, camera in declared.items() if info.features[key].dtype == "image"]
        self._found: dict[str, CameraFormat] = {}

    def formats(self) -> dict[str, CameraFormat]:
        """Each camera as its first readable file has it, or as declared if there is none."""
        return {
            key: self._found.get(key) or replace(camera, codec=_CODEC_NAMES.get(camera.codec, camera.codec))
            for key, camera in self._declared.items()
        }

    def usable(self, entry: Entry, length: int) -> dict[str, Video]:
        """The episode's video files that can be read, as far as is known. The others are reported."""
        videos = {key: self._video(key, entry, length) for key in entry.videos}
        return {key: video for key, video in videos.items() if video is not None}

    def check_embedded(self, episode: int, file: File, rows: Rows) -> None:
        """Report an episode's missing columns of images, and learn each camera's size from the first."""
        videos = self.embedded(episode, file, rows)
        for key in self._embedded:
            if key not in videos:
                self._faults.add(f"The data has no column of images for {key}", episode)
            elif key not in self._found:
                height, width = videos[key].stored_size()
                self._adopt(key, CameraFormat(height=height, width=width, codec="image"))

    def embedded(self, episode: int, file: File, rows: Rows) -> dict[str, EmbeddedImages]:
        """The episode's cameras that are columns of its data file."""
        formats = self.formats()
        return {
            key: EmbeddedImages(
                folder=self._folder,
                file=file,
                episode=episode,
                key=key,
                rows=rows.numbers,
                size=(formats[key].height, formats[key].width),
            )
            for key in self._embedded
            if key in rows.columns
        }

    def _video(self, key: str, entry: Entry, length: int) -> Video | None:
        located, episode = entry.videos[key], str(entry.index)
        if not located.file:
            self._faults.add(f"Video is missing for {key}", episode, f"The first file is {located.relative}.")
            return None
        if self._folder.remote:
            size, fps = (self._declared[key].height, self._declared[key].width), self._info.fps
            return RemoteVideo(
                file=located.file, episode=episode, length=length, begins=located.begins, fps=fps, size=size
            )
        try:
            header = read_header(path := located.file.fetch())
        except TooLarge as error:
            raise TooLarge(f"{error} It holds episode {episode}.") from error
        except BadInput as error:
            self._faults.add(f"Unreadable video is left out for {key}", episode, str(error))
            return None
        name, start = located.relative, round(located.begins * (header.fps or self._info.fps))
        counts = f"{name} has {header.frames} frames, and the episode ends at frame {start + length}."
        if header.frames < start + length and (header.frames or header.truncated):
            fault = "truncated" if header.truncated else "too short"
            self._faults.add(f"Video that is {fault} is left out for {key}", episode, counts)
            return None
        if header.frames > length and self._info.codebase_version != "v3.0":
            self._faults.add(f"Frames past the last row are ignored for {key}", episode, counts)
        stored = CameraFormat(height=header.height, width=header.width, codec=header.codec)
        first = self._found.get(key) or self._adopt(key, stored)
        if (header.height, header.width) != (first.height, first.width):
            sizes = f"{name} is {header.width}x{header.height}, not {first.width}x{first.height}."
            self._faults.add(f"Video of another size is left out for {key}", episode, sizes)
            return None
        return VideoFile(path, length, start, episode=episode)

    def _adopt(self, key: str, stored: CameraFormat) -> CameraFormat:
        declared = self.formats()[key]
        same_size = (stored.height, stored.width) == (declared.height, declared.width)
        if not same_size or declared.codec not in (stored.codec, "unknown"):
            self._faults.add(
                f"{key} is declared as {declared.width}x{declared.height} {declared.codec}, "
                f"but its video is {stored.width}x{stored.height} {stored.codec}"
            )
        self._found[key] = stored
        return stored

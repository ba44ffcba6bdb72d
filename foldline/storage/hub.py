"""A dataset on the Hugging Face Hub, at one commit. A file is cached when it is first read."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

import huggingface_hub as hub
from huggingface_hub import constants, errors
from huggingface_hub.hf_api import RepoFile
from pydantic import BaseModel

from foldline.errors import BadInput
from foldline.storage import atomic
from foldline.storage.files import read_record
from foldline.storage.folder import File, Folder, LocalFolder, cache_folder

FORMAT_VERSION = 1
_BLOCK = 2**16  # Bytes a request, when only parts of a file are read
_PATIENCE = 30  # s
_LOG_IN = "For a private or gated dataset, run `hf auth login`."


class _Listing(BaseModel):
    """What a revision held when the Hub was last asked. It lets a dataset open with no connection."""

    format_version: int = FORMAT_VERSION
    commit: str
    sizes: dict[str, int]


@dataclass(frozen=True, kw_only=True, slots=True)
class HubFile(File):
    """A file at one commit, so that a push to the dataset never mixes two versions in a job."""

    repo: str
    commit: str
    relative: str

    def fetch(self) -> Path:
        try:
            return self._cached() or Path(
                hub.hf_hub_download(self.repo, self.relative, repo_type="dataset", revision=self.commit)
            )
        except Exception as error:  # The types depend on which HTTP library this version of the client uses.
            raise self._failure(error) from error

    def open(self) -> BinaryIO:
        if path := self._cached():
            return path.open("rb")
        try:
            address = f"datasets/{self.repo}@{self.commit}/{self.relative}"
            filesystem = hub.HfFileSystem(endpoint=constants.ENDPOINT)
            return cast(BinaryIO, filesystem.open(address, "rb", block_size=_BLOCK))
        except Exception as error:
            raise self._failure(error) from error

    def _cached(self) -> Path | None:
        found = hub.try_to_load_from_cache(
            self.repo, self.relative, repo_type="dataset", revision=self.commit
        )
        return Path(found) if isinstance(found, str) else None

    def _failure(self, error: Exception) -> BadInput:
        return BadInput(
            f"{self.name}: the file could not be fetched from the Hugging Face Hub ({_cause(error)}). "
            f"Check the connection and the free disk space. {_LOG_IN}"
        )


class HubFolder(Folder):
    """Knows every file's name and size from the start."""

    def __init__(self, name: str, repo: str, listing: _Listing) -> None:
        super().__init__(name)
        self._repo, self._listing = repo, listing
        self._children: dict[str, set[str]] = {}
        for path in listing.sizes:
            while path:
                path, _, child = path.rpartition("/")
                self._children.setdefault(path, set()).add(child)

    def children(self, relative: str = "") -> list[str]:
        return list(self._children.get(relative, ()))

    def _file(self, relative: str) -> File | None:
        if (size := self._listing.sizes.get(relative)) is None:
            return None
        commit = self._listing.commit
        return HubFile(
            name=self.shown(relative), size=size, repo=self._repo, commit=commit, relative=relative
        )


def open_hub(source: str) -> Folder:
    """The dataset `owner/name`, or `owner/name@revision` for a tag, a branch or a commit."""
    repo, _, revision = source.partition("@")
    key = hashlib.sha256(f"{constants.ENDPOINT}/{source}".encode()).hexdigest()[:32]
    path, known = cache_folder() / f"hub-{key}.json", None
    with suppress(BadInput):  # Whatever is wrong with it, the Hub is asked instead.
        known = read_record(_Listing, path, "listing", FORMAT_VERSION, "")
    try:
        listing = _list(repo, revision or None, known)
    except errors.RevisionNotFoundError as error:
        raise BadInput(f"{source}: the dataset has no revision '{revision}'. {_revisions(repo)}") from error
    except Exception as error:
        refused = isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError)
        if not refused and (folder := HubFolder(source, repo, known) if known else _snapshot(repo, revision)):
            folder.notes.append(f"The Hub could not be reached ({_cause(error)}), so the cache is used.")
            return folder
        raise BadInput(
            f"{source}: there is no such folder, and the Hugging Face Hub did not supply it "
            f"({_cause(error)}). Check the name and the connection. {_LOG_IN}"
        ) from error
    if listing is not known:
        with suppress(OSError):  # The cache may be read-only.
            atomic.write_text(path, listing.model_dump_json())
    return HubFolder(source, repo, listing)


def _list(repo: str, revision: str | None, known: _Listing | None) -> _Listing:
    api = hub.HfApi()
    commit = str(api.dataset_info(repo, revision=revision, expand=["sha"], timeout=_PATIENCE).sha)
    if known and known.commit == commit:
        return known
    found = api.list_repo_tree(repo, recursive=True, revision=commit, repo_type="dataset")
    return _Listing(commit=commit, sizes={f.path: f.size for f in found if isinstance(f, RepoFile)})


def _snapshot(repo: str, revision: str) -> Folder | None:
    """What another program, such as `hf download`, has left in the cache."""
    with suppress(OSError, ValueError):
        path = hub.snapshot_download(
            repo, repo_type="dataset", revision=revision or None, local_files_only=True
        )
        return LocalFolder(Path(path))
    return None


def _revisions(repo: str) -> str:
    with suppress(Exception):
        refs = hub.HfApi().list_repo_refs(repo, repo_type="dataset")
        return f"Choose from: {', '.join(ref.name for ref in (*refs.branches, *refs.tags))}."
    return "Check its tags on the Hub."


def _cause(error: Exception) -> str:
    return (
        str(error).strip().partition("\n")[0].partition(" (Request ID")[0].rstrip(".") or type(error).__name__
    )

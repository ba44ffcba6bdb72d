"""A run on another filesystem. The store is the truth, and stages read and write a copy on this machine."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from foldline.errors import BadInput, FellShort
from foldline.storage import atomic
from foldline.storage.atomic import another_job
from foldline.storage.bucket import Bucket, Stamp
from foldline.storage.layout import NUMBERED, Files, is_hidden, local_files, stamp_of
from foldline.storage.lease import Lease
from foldline.storage.manifest import FILE
from foldline.storage.transfer import Sender, Transfers, fetch


class Store:
    """A folder on this machine. It is its own working copy, so there is nothing to move."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def name_of(self, path: Path) -> str:
        """Where a user finds what is at `path` in the working copy."""
        return str(path)

    def names(self) -> set[str]:
        """What is at the top of the run."""
        return {path.name for path in self.folder.iterdir()} if self.folder.is_dir() else set()

    def is_file(self) -> bool:
        """Whether a file is where the run should be."""
        return self.folder.exists() and not self.folder.is_dir()

    def fetch(self, parts: Iterable[str] | None = None) -> None:
        """Bring the working copy's top-level files, and these folders or else all, up to date."""

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep other machines' jobs out. `keep`, `discard` and `sync` need this."""
        yield

    def keep(self, folder: Path, after: Path | None = None) -> None:
        """Start storing an attempt or an episode. It will not count before `after` does."""

    def discard(self, folder: Path) -> None:
        """Remove the stored form of an attempt or an episode."""

    def sync(self) -> None:
        """Wait for every `keep`, and store whatever else has changed. No writer may be at work."""


class Mirror(Store):
    """`folder` is the working copy of `bucket`."""

    def __init__(self, bucket: Bucket, folder: Path, note: Callable[[str], None] = lambda text: None) -> None:
        super().__init__(folder)
        self._bucket, self._note = bucket, note
        self._sender: Sender | None = None
        self._synced: dict[str, Stamp | Files] = {}
        self._sent: set[str] = set()

    def name_of(self, path: Path) -> str:
        return "/".join([self._bucket.name, *path.relative_to(self.folder).parts])

    def names(self) -> set[str]:
        return set(self._bucket.top())

    def is_file(self) -> bool:
        return self._bucket.is_file()

    def fetch(self, parts: Iterable[str] | None = None) -> None:
        if self._sender:
            parts = None if parts is None else list(parts)
            if unfinished := fetch(self._bucket, self.folder, parts):
                for name in unfinished:
                    self._sender.delete(name)
                fetch(self._bucket, self.folder, parts)  # What else those folders hold
            self._synced = self._versions()
            return
        # If a job is at work on this very copy, the copy is ahead of the store.
        with self._lock("fetch"), suppress(Timeout), self._lock("job").acquire(blocking=False):
            atomic.sweep(self.folder)
            fetch(self._bucket, self.folder, parts)

    @contextmanager
    def held(self) -> Iterator[None]:
        with ExitStack() as stack:
            try:
                with self._lock("fetch"):
                    stack.enter_context(self._lock("job").acquire(blocking=False))
            except Timeout as error:
                raise another_job(self._bucket.name) from error
            # Whichever job last held this copy has ended, or its lock would not be ours.
            last, lease = self.folder.with_name(f"{self.folder.name}.claim"), Lease(self._bucket, self._note)
            stack.enter_context(lease.held(dead=last.read_text() if last.exists() else ""))
            atomic.write_text(last, lease.name)
            stack.callback(setattr, self, "_sender", None)
            self._sender = Sender(self._bucket, lease, stack.enter_context(Transfers()))
            self._sent.clear()
            atomic.sweep(self.folder)  # Only now: later scratch folders are this job's own.
            self.fetch(())
            try:
                yield
            except BaseException as error:
                with suppress(BadInput, FellShort, OSError):  # The first error is the one to report.
                    if isinstance(error, Exception):
                        self.sync()
                    self._sender.transfers.finish()  # After Ctrl-C, nobody wants to wait for a whole dataset.
                raise
            self.sync()
            self._adopt_times()

    def keep(self, folder: Path, after: Path | None = None) -> None:
        assert self._sender, "a run is written only while it is held"
        self._sent.add(folder.parent.name)
        self._sender.start_numbered(folder, f"{folder.parent.name}/{folder.name}/", after)

    def discard(self, folder: Path) -> None:
        assert self._sender, "a run is written only while it is held"
        self._sender.delete_folder(f"{folder.parent.name}/{folder.name}/")

    def sync(self) -> None:
        if not (sender := self._sender):
            return
        sender.transfers.finish()
        versions = self._versions()
        changed = [name for name in versions if versions[name] != self._synced.get(name)]
        # Without its record, the place would be taken for somebody else's. What is new goes before what is
        # replaced, since it may be the earlier files under another name.
        for name in sorted(
            changed, key=lambda name: (name != "run.json", name != FILE, name in self._synced)
        ):
            if name == FILE:  # Until the rest are stored, their old contents are the run's own too.
                old = self._bucket.read(FILE) if FILE in self._synced else b""
                sender.put_file(old + (self.folder / FILE).read_bytes(), FILE)
            else:
                self._send(sender, name, versions[name])
            self._synced[name] = versions[name]
        if FILE in changed:
            sender.put_file(self.folder / FILE, FILE)
        for name in self._synced.keys() - versions.keys():
            self._send(sender, name, None)
            del self._synced[name]

    def _send(self, sender: Sender, name: str, now: Stamp | Files | None) -> None:
        before = self._synced.get(name)
        if isinstance(now, Stamp):
            sender.put_file(self.folder / name, name)
        elif now is None and isinstance(before, Stamp):
            sender.delete(name)
        else:
            sender.put_folder(self.folder / name, f"{name}/", before if isinstance(before, dict) else {})
            self._sent.add(name)

    def _versions(self) -> dict[str, Stamp | Files]:
        """Of all at the top of the copy but attempts and episodes."""
        paths = [p for p in self.folder.glob("*") if p.name not in NUMBERED and not is_hidden(p.name)]
        return {p.name: local_files(p) if p.is_dir() else stamp_of(p) for p in paths}

    def _adopt_times(self) -> None:
        """So that the next command on this machine does not fetch what was sent from here."""
        for part in self._sent:
            for name, stamp in self._bucket.files(part).items():
                with suppress(FileNotFoundError):
                    os.utime(self.folder / name, ns=(stamp.mtime_ns, stamp.mtime_ns))

    def _lock(self, kind: str) -> FileLock:
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder.with_name(f"{self.folder.name}.{kind}-lock"))

"""One job at a time in a place that has no locks, only listings that show every finished write.

A job writes a claim of its own and then lists the others. Of two that do so, at least one sees the other, so
both cannot win. The holder renews its claim, and one that is not renewed lapses. Ages are by the store's
clock, so the machines' clocks need not agree.
"""

import random
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from foldline.errors import BadInput, FellShort
from foldline.storage.atomic import another_job
from foldline.storage.bucket import Bucket
from foldline.storage.output import CLAIM

LIFETIME = 30.0  # s
_RENEWALS = 10  # In a lifetime
_TEXT = b"A Foldline job renews this file while it works on this run.\n"


class Lease:
    """The right to write in `bucket`."""

    def __init__(self, bucket: Bucket, note: Callable[[str], None]) -> None:
        self._bucket, self._note, self.name = bucket, note, f"{CLAIM}{uuid.uuid4().hex}"
        self._renewed, self._lost, self._renewing = 0.0, False, threading.Lock()

    @contextmanager
    def held(self, dead: str = "") -> Iterator[None]:
        """Take it, or refuse. `dead` is the name of a claim whose job is known to have ended."""
        ended = threading.Event()
        renewer = threading.Thread(target=self._keep_alive, args=(ended,), daemon=True)
        try:
            self._take(dead)
            renewer.start()
            yield
        finally:
            ended.set()
            with self._renewing, suppress(BadInput):  # Then it lapses.
                self._lost = True
                self._bucket.delete(self.name)

    def check(self) -> None:
        """Call it before each write: a job that was suspended or cut off may have been replaced."""
        if self._age() > LIFETIME / 2:
            self._renew()
        if self._lost:
            raise FellShort(
                f"{self._bucket.name}: this job lost touch with the store for over {LIFETIME:g} s, and "
                "another took the run over. Let that one finish."
            )

    def _take(self, dead: str) -> None:
        while True:
            self._renewed = time.time()
            self._bucket.put(self.name, _TEXT)
            others = self._claims()
            if not (now := others.pop(self.name, 0.0)):
                raise BadInput(
                    f"{self._bucket.name}: this store does not list a new file with its time, so a second "
                    "job could not be kept out. Choose another, or a folder."
                )
            live = {name: at for name, at in others.items() if now - at < LIFETIME and name != dead}
            if not live:
                break
            self._bucket.delete(self.name)
            self._outwait(live, LIFETIME - now + max(live.values()))
            self.name = f"{CLAIM}{uuid.uuid4().hex}"  # Or a rival would take the next try for a renewal.
            time.sleep(random.uniform(0, LIFETIME / _RENEWALS / 2))  # Two that met must not meet again.
        for name in others:
            self._bucket.delete(name)

    def _outwait(self, rivals: dict[str, float], seconds: float) -> None:
        """Return once they are withdrawn or have lapsed."""
        began, said = time.monotonic(), False
        while (waited := time.monotonic() - began) < seconds:
            claims = self._claims()
            if any(claims.get(name, at) != at for name, at in rivals.items()):
                raise another_job(self._bucket.name)
            if not claims.keys() & rivals.keys():
                return
            if not said and waited > 2 * LIFETIME / _RENEWALS:
                said = True
                self._note(
                    f"Waiting {seconds - waited:.0f} s for the claim of a job that seems to have died."
                )
            time.sleep(LIFETIME / _RENEWALS / 4)

    def _keep_alive(self, ended: threading.Event) -> None:
        while not ended.wait(LIFETIME / _RENEWALS):
            with suppress(BadInput):  # If it goes on failing, `check` says why.
                self._renew()

    def _renew(self) -> None:
        with self._renewing:
            began = time.time()
            self._lost = self._lost or self.name not in self._claims()
            if not self._lost:
                self._bucket.put(self.name, _TEXT)
                # After so long, another job may have taken over between those two steps.
                self._lost = self._age() > LIFETIME / 2 and self._claims().keys() != {self.name}
                self._renewed = began

    def _age(self) -> float:
        return time.time() - self._renewed  # The monotonic clock stops while a laptop sleeps.

    def _claims(self) -> dict[str, float]:
        top = self._bucket.top().items()
        return {name: stamp.mtime_ns / 1e9 for name, stamp in top if stamp and name.startswith(CLAIM)}

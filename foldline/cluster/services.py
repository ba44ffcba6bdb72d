"""An actor that keeps its state and its device, and that workers call too. Nothing is tried again."""

from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from foldline.cluster.actors import death


@dataclass(frozen=True)
class Service:
    """It can be passed in a call's arguments."""

    handle: Any

    def call(self, method: str, *arguments: Any) -> Future[Any]:
        """If it fails, the future has a `RuntimeError` that gives the cause in a line."""
        future: Future[Any] = Future()

        def ended(inner: Future[Any]) -> None:
            if (error := inner.exception()) is None:
                future.set_result(inner.result())
            else:
                cause = getattr(error, "cause", None)
                future.set_exception(
                    RuntimeError(" ".join(str(cause).split())[:300] if cause else death(error))
                )

        getattr(self.handle, method).remote(*arguments).future().add_done_callback(ended)
        return future

"""Where the model runs."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import cv2
import torch

from foldline.errors import BadInput
from foldline.threads import sharing_cores

_PARALLEL_SIZE = 2**17  # torch fills a smaller tensor in one thread.


def torch_device(name: str) -> torch.device:
    """A GPU is used only when it is asked for, and is then never replaced by the CPU."""
    if name.startswith("cuda") and not torch.cuda.is_available():
        raise BadInput(
            f"--device {name}: torch {torch.__version__} finds no CUDA device. Check the driver and that "
            "torch was built with CUDA, or use --device cpu."
        )
    return torch.device(name)


@contextmanager
def limited_threads(threads: int) -> Iterator[None]:
    """Hold torch and OpenCV to `threads` CPU threads that do not spin, and put their settings back after."""
    if threads < 1:
        raise ValueError(f"threads must be at least 1, but is {threads}")
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        stack.enter_context(sharing_cores())
        if threads > 1:
            # OpenMP reads its policy only once, and the caller may have imported torch long ago. But GNU's
            # also stops spinning while it has more threads than cores, so an idle team is kept beside.
            stack.enter_context(ThreadPoolExecutor(1)).submit(_start_team, (os.cpu_count() or 1) + 1).result()
        torch.set_num_threads(threads)
        cv2.setNumThreads(threads)
        yield


def _start_team(size: int) -> None:
    """OpenMP keeps these threads for as long as the calling one lives."""
    torch.set_num_threads(size)
    torch.ones(_PARALLEL_SIZE)

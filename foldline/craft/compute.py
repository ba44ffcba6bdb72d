"""Where the model runs."""

from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import torch


def best_device() -> torch.device:
    """CUDA if there is one, and otherwise the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def limited_threads(threads: int) -> Iterator[None]:
    """Hold torch and OpenCV to `threads` CPU threads, and put their settings back afterwards."""
    if threads < 1:
        raise ValueError(f"threads must be at least 1, but is {threads}")
    torch_threads, opencv_threads = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(torch_threads)
        cv2.setNumThreads(opencv_threads)

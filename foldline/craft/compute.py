"""Where the model runs."""

from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import torch

from foldline.errors import BadInput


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

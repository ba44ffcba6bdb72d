"""The mark of tests that need a GPU."""

import os

import pytest

needs_cuda = pytest.mark.skipif(
    os.environ.get("FOLDLINE_TEST_DEVICE") != "cuda", reason="needs a GPU: set FOLDLINE_TEST_DEVICE=cuda"
)

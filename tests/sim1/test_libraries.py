import ctypes
import platform
import sys
import zlib

import pytest

from foldline.sim1.libraries import alias

pytestmark = pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="for ELF")


def test_a_library_is_found_by_a_name_that_no_file_has():
    with pytest.raises(OSError):
        ctypes.CDLL("libfoldline-zip.so")
    alias("libfoldline-zip.so", "libz.so.1")
    assert ctypes.CDLL("libfoldline-zip.so").adler32(1, b"towel", 5) == zlib.adler32(b"towel")


def test_a_library_that_is_missing_stays_missing():
    alias("libfoldline-none.so", "libfoldline-none.so.1")
    with pytest.raises(OSError):
        ctypes.CDLL("libfoldline-none.so")

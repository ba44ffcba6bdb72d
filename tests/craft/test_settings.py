import subprocess
import sys

import pytest
from pydantic import ValidationError

from foldline.craft import CraftSettings


def test_reading_the_settings_loads_no_network_library():
    code = (
        "import sys, foldline.craft as c; c.CraftSettings(); print({'torch', 'diffusers'} & {*sys.modules})"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert result.stdout.strip() == "set()"


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"backend": "vase"}, "Did you mean 'vace'"), ({"resolution": 72}, "multiple of 16")],
)
def test_settings_that_cannot_work_say_what_would(fields, message):
    with pytest.raises(ValidationError, match=message):
        CraftSettings(**fields)

import sys

import pytest

FOR_WINDOWS = [pytest.mark.full, pytest.mark.skipif(sys.platform != "win32", reason="for Windows")]

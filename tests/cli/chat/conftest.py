from tests.cli.in_process import command as command
from tests.cli.terminal import terminal as terminal
from tests.models.conftest import serve as serve
from tests.models.conftest import waits as waits

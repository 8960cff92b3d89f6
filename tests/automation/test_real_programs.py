"""A table into each of several data-entry programs, in one call, judged by the program's own file."""

import pytest

from tests.desktop.fixtures import private_desktop
from tests.programs import PROGRAMS, calc

pytestmark = [pytest.mark.full, pytest.mark.timeout(600)]


@pytest.mark.parametrize("name", PROGRAMS)
def test_one_call_puts_every_row_into_the_programs_own_file(name, box, workspace, tmp_path, monkeypatch):
    with private_desktop() as desktop, PROGRAMS[name](desktop, tmp_path) as job:
        desktop.enter(monkeypatch)
        job.write_table(workspace)
        result = box.invoke("fill_form", job.arguments)
        assert job.records() == job.expected
        assert result["saved"] == len(job.rows)


def test_a_form_that_shows_an_old_record_does_not_overwrite_it(box, workspace, tmp_path, monkeypatch):
    with private_desktop() as desktop, calc.ready_on_first_record(desktop, tmp_path) as job:
        desktop.enter(monkeypatch)
        job.write_table(workspace)
        box.invoke("fill_form", job.arguments)
        assert job.records() == job.expected

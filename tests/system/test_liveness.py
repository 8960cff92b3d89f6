import os
import subprocess
import sys
import time

from deskhand.system.liveness import has_ended, start_time


def test_a_process_has_ended_before_and_after_its_parent_collects_it():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as child:
        started = start_time(child.pid)
        assert started
        assert not has_ended(child.pid)
        assert not has_ended(child.pid, started)
        child.kill()
        deadline = time.monotonic() + 10
        while not has_ended(child.pid):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        assert start_time(child.pid) is None
        assert has_ended(child.pid, started)
    assert has_ended(child.pid, started)


def test_another_process_with_the_same_id_is_not_mistaken_for_it():
    assert has_ended(os.getpid(), start_time(os.getpid()) - 60)


def test_an_unknown_process_is_not_said_to_have_ended():
    assert not has_ended(None)
    assert start_time(None) is None

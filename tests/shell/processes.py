import random
import time

import psutil


def sleeper():
    """A long sleep that no other process on the machine has as its command line."""
    return f"sleep 600.{random.SystemRandom().randrange(10**12)}"


def sleeping(command):
    return [found for found in psutil.process_iter(["cmdline"]) if found.info["cmdline"] == command.split()]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value

"""Films scripts/demo, in real time, into docs/demo.gif. Run the demo once first, so that the model is there.

Usage: SCREEN=1560x820 scripts/private-desktop .venv/bin/python scripts/record_demo.py
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image, ImageGrab

ROOT = Path(__file__).parent.parent
FRAME_SECONDS = 0.1
CLOSING_SECONDS = 4  # for which the last picture stays
TERMINAL = ["xterm", "-T", "deskhand", "-fa", "DejaVu Sans Mono", "-fs", "12", "-geometry", "155x10+0-0"]
# A demo that succeeds writes its own status and waits, so this writes only that of one that fails.
IN_TERMINAL = '"$0"; echo $? >"$DEMO_STATUS_FILE"; sleep infinity'


def xdotool(title: str, *commands: str | int) -> None:
    """Waits for the window with this title, and runs xdotool's commands on it."""
    search = ["xdotool", "search", "--sync", "--onlyvisible", "--name", f"^{title}$"]
    subprocess.run([*search, *map(str, commands)], check=True, timeout=120)


def arrange_windows() -> None:
    """Puts the dialog beside the register, which it would cover, and both above the terminal."""
    xdotool("Add transaction", "windowmove", 1190, 0)
    xdotool("Checking - HomeBank", "windowsize", 1186, 578, "windowmove", 0, 0)
    xdotool("accounts.xhb - .*", "windowsize", 1024, 560, "windowmove", 0, 0)
    xdotool("deskhand", "windowraise")


def film(until: Path) -> tuple[list[Image.Image], list[int]]:
    """Films the screen until the file exists. Returns the pictures that differ, and their milliseconds."""
    frames, moments = [], []
    is_over = False
    while not is_over:
        is_over = until.exists()
        time.sleep(FRAME_SECONDS)
        frame = ImageGrab.grab(xdisplay=os.environ["DISPLAY"])
        if not frames or frame != frames[-1]:
            frames.append(frame)
            moments.append(time.monotonic())
    moments.append(time.monotonic() + CLOSING_SECONDS)
    return frames, [round((end - start) * 1000) for start, end in itertools.pairwise(moments)]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        status = Path(folder, "status")
        env = os.environ | {"DEMO_IS_SET_UP": "1", "DEMO_STATUS_FILE": str(status), "LC_ALL": "C.UTF-8"}
        demo = [*TERMINAL, "-e", "sh", "-c", IN_TERMINAL, ROOT / "scripts/demo"]
        with subprocess.Popen(demo, env=env) as terminal:
            try:
                arrange_windows()
                frames, durations = film(until=status)
                has_passed = status.read_text().strip() == "0"
            finally:
                terminal.terminate()
    if not has_passed:
        sys.exit("The demo failed, so docs/demo.gif was left alone. Run scripts/demo to see why.")
    frames[0].save(ROOT / "docs/demo.gif", append_images=frames[1:], duration=durations, loop=0)


if __name__ == "__main__":
    main()

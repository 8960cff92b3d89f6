"""Films scripts/demo, in real time, into docs/demo.gif. Run the demo once first, so that the model is there.

Usage: SCREEN=1240x372 scripts/private-desktop .venv/bin/python scripts/record_demo.py
"""

import os
import subprocess
import time
from pathlib import Path

from PIL import ImageGrab

ROOT = Path(__file__).parent.parent
FRAME_SECONDS = 0.05
TERMINAL = ["xterm", "-T", "deskhand", "-fa", "DejaVu Sans Mono", "-fs", "10", "-geometry", "96x20+0+0"]


def main() -> None:
    frames, moments = [], []
    demo = [*TERMINAL, "-e", "sh", "-c", '"$0"; sleep 3', ROOT / "scripts/demo"]
    with subprocess.Popen(demo, env=os.environ | {"DEMO_IS_SET_UP": "1", "LC_ALL": "C.UTF-8"}) as terminal:
        subprocess.run(["xdotool", "search", "--sync", "--onlyvisible", "--name", "^Orders$"], check=True)
        while terminal.poll() is None:
            moments.append(time.monotonic())
            frames.append(ImageGrab.grab(xdisplay=os.environ["DISPLAY"]))
            time.sleep(FRAME_SECONDS)
    del frames[-5:]  # the terminal closing
    durations = [round((moments[index + 1] - moments[index]) * 1000, -1) for index in range(len(frames))]
    frames[0].save(ROOT / "docs/demo.gif", append_images=frames[1:], duration=durations, loop=0)


if __name__ == "__main__":
    main()

"""Runs the small programs that Wayland desktops provide for pictures and the clipboard."""

import io
import shutil
import subprocess
from typing import TYPE_CHECKING

from deskhand.errors import Code, DeskhandError

if TYPE_CHECKING:
    from PIL.Image import Image

SECONDS = 20
_PACKAGES = {
    "grim": "grim",
    "wl-copy": "wl-clipboard",
    "wl-paste": "wl-clipboard",
    "gst-launch-1.0": "gstreamer1.0-tools, gstreamer1.0-pipewire and gstreamer1.0-plugins-good",
}


def ability(program: str) -> str:
    return f"yes, through {program}" if shutil.which(program) else f"no: install {_PACKAGES[program]}"


def require(program: str) -> str:
    if path := shutil.which(program):
        return path
    raise DeskhandError(Code.UNSUPPORTED, f"{program} is not installed", f"install {_PACKAGES[program]}")


def picture_from(env: dict[str, str], program: str, *arguments: str) -> "Image":
    from PIL import Image

    try:
        done = subprocess.run([require(program), *arguments], env=env, capture_output=True, timeout=SECONDS)
    except subprocess.TimeoutExpired:
        raise DeskhandError(Code.TIMEOUT, f"{program} got no picture", "wake the screen") from None
    if done.returncode or not done.stdout:
        message = f"{program} failed: {done.stderr.decode(errors='replace').strip()[:300]}"
        raise DeskhandError(Code.FAILED, message, f"check that it is installed whole: {_PACKAGES[program]}")
    return Image.open(io.BytesIO(done.stdout)).convert("RGB")

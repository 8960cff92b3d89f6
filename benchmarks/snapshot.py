"""The default snapshot of real programs, or of those named, beside pyatspi, xa11y and cua-driver."""

import json
import os
import select
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import geometric_mean

import openpyxl

import deskhand
from benchmarks.measure import medians, show_ratio, show_times
from deskhand.agent.context import estimate_tokens
from fixtures.desktop import ROOT, SYSTEM_PYTHON, Desktop, eventually, private_desktop
from fixtures.homes import scratch
from fixtures.large_programs import CHROMIUM_FLAGS, calc_words

SMALL = ("mousepad", "gtk3-widget-factory", "featherpad")
LARGE = ("gtk4-widget-factory", "chromium", "calc")
TARGETS = {"gtk4-widget-factory": 3, "chromium": 10, "calc": 5}  # times as fast as the fastest peer
CONTENT = {"chromium": "Item 9", "calc": "J9"}  # what shows once the page or the sheet is there
PEER_SECONDS = 30  # a peer that needs longer is stopped, and counted as having needed just this
SCREENSHOT_TOKENS = 1920 * 1080 // 750  # by Anthropic's rule, before any shrinking


class Peer:
    """A peer in a process of its own, so that it can be stopped."""

    def __init__(self, name: str, pid: int) -> None:
        python = SYSTEM_PYTHON if name == "pyatspi" else sys.executable
        self.process = subprocess.Popen(
            [python, ROOT / "fixtures/apps/peers.py", name, str(pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.text = ""
        self.process.stdout.readline()  # it has loaded and connected

    def __call__(self) -> None:
        os.write(self.process.stdin.fileno(), b"\n")
        if not select.select([self.process.stdout], [], [], PEER_SECONDS)[0]:
            raise TimeoutError
        self.text = str(json.loads(self.process.stdout.readline()))

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


def command(name: str, folder: Path) -> tuple[tuple[object, ...], str]:
    """How to start it, and what shows once it is ready."""
    if name == "chromium":
        rows = (f"<tr><td>Item {n}<td><a href=#{n}>Open</a><td><button>Buy</button>" for n in range(625))
        (page := folder / "page.html").write_text(f"<title>Shop</title><table>{''.join(rows)}</table>")
        flags = (*CHROMIUM_FLAGS, "--force-renderer-accessibility", f"--user-data-dir={folder}/chromium")
        return ("env", "ACCESSIBILITY_ENABLED=1", "chromium", *flags, page), CONTENT[name]
    if name == "calc":
        book = openpyxl.Workbook()
        for row in range(200):
            book.active.append(range(row * 10, row * 10 + 10))
        book.save(sheet := folder / "sheet.xlsx")
        return calc_words(folder / "calc", sheet), CONTENT[name]
    return (name,), "@"


@contextmanager
def running(
    name: str, desktop: Desktop, box: deskhand.Toolbox, folder: Path
) -> Iterator[tuple[int, Callable[[], str]]]:
    words, sign = command(name, folder)

    def ready() -> dict | None:
        windows = [w for w in box.invoke("ui_list_windows", {})["windows"] if w["tree"] and "bounds" in w]
        return next((w for w in windows if sign in snapshot(w["id"])), None)

    def snapshot(window: str) -> str:
        return box.invoke("ui_snapshot", {"window": window})["text"]

    with desktop.program(*words):
        window = eventually(ready, name)
        yield window["pid"], lambda: snapshot(window["app"])
    eventually(lambda: not box.invoke("ui_list_windows", {})["windows"], f"{name} to close")


def compare(name: str, pid: int, ours: Callable[[], str]) -> dict[str, float]:
    names = ("cua-driver", "xa11y") if name in ("chromium", "calc") else ("pyatspi", "cua-driver", "xa11y")
    with ExitStack() as stack:
        peers = {peer: Peer(peer, pid) for peer in names}
        for peer in peers.values():
            stack.callback(peer.close)
        text = ours()
        if name in SMALL:
            times = medians({"deskhand": ours, **peers})
        else:
            # Once each, as they take seconds, and in turn, as one that is stopped can leave the program busy.
            times = medians({"deskhand": ours})
            for peer, read in peers.items():
                try:
                    started = time.perf_counter()
                    read()
                    times[peer] = (time.perf_counter() - started) * 1000
                except TimeoutError:
                    times[peer] = PEER_SECONDS * 1000
                    print(f"{name}: {peer} was stopped after {PEER_SECONDS} s")
                    read.close()
    show_times(name, times)
    for peer, read in peers.items():
        if name in CONTENT and read.text and CONTENT[name] not in read.text:
            print(f"  {peer} left out the content: its answer has no {CONTENT[name]!r}")
    sizes = {"deskhand": text} | {
        peer: read.text for peer, read in peers.items() if read.text and peer != "pyatspi"
    }
    counted = ", ".join(f"{who} {estimate_tokens(text):,}" for who, text in sizes.items())
    print(f"  tokens (estimated): {counted}, a 1080p screenshot {SCREENSHOT_TOKENS:,}")
    return times


def main(names: tuple[str, ...]) -> None:
    small = []
    with scratch() as workspace, private_desktop() as desktop:
        os.environ.update(desktop.env)
        with deskhand.Toolbox(workspace) as box:
            for name in names:
                with running(name, desktop, box, workspace) as (pid, ours):
                    times = compare(name, pid, ours)
                ratios = {peer: ms / times["deskhand"] for peer, ms in times.items() if peer != "deskhand"}
                if name in SMALL:
                    small.append(ratios)
                else:
                    show_ratio("the fastest peer", min(ratios.values()), at_least=TARGETS[name])
    if len(small) == len(SMALL):
        print(f"geometric mean of {', '.join(SMALL)}")
        faster = geometric_mean(min(each["xa11y"], each["cua-driver"]) for each in small)
        show_ratio("the faster of xa11y and cua-driver", faster, at_least=20)
        show_ratio(
            "pyatspi, skipping what is not showing", geometric_mean(e["pyatspi"] for e in small), at_least=5
        )


if __name__ == "__main__":
    main(tuple(sys.argv[1:]) or (*LARGE, *SMALL))

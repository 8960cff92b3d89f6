"""Sight: a later click beside the first, OCR beside the tree, and a vision model's hit rate.

python -m benchmarks.sight                              a later click beside the first
python -m benchmarks.sight ocr                          what OCR finds of the controls in a tree
python -m benchmarks.sight vision [PROVIDER:NAME URL]   with no model named, SmolVLM-256M is served here
"""

import base64
import io
import os
import statistics
import sys
import time
from collections import Counter
from contextlib import closing, nullcontext
from functools import partial

import deskhand
from benchmarks.measure import show_ratio, show_times
from deskhand.config import Config
from deskhand.desktop.desktop import Desktop
from deskhand.desktop.element import plain
from deskhand.desktop.geometry import Rect
from deskhand.desktop.platforms.factory import open_accessibility_backend
from deskhand.desktop.screen import Screen
from deskhand.desktop.selectors import Selector
from deskhand.desktop.vision import finder, ocr
from deskhand.desktop.windows import START_UP_SECONDS
from deskhand.models.messages import Listener, Request, UserMessage
from deskhand.models.providers import open_model
from deskhand.tools.desktop.targets import open_sight
from fixtures.desktop import ROOT, eventually, private_desktop
from fixtures.homes import scratch

APPS = ROOT / "fixtures/apps"
EVERY_KIND = "customer,product,quantity,reference,urgent,shipping,country,count,pin,notes"
ROLES = ("button", "textbox", "checkbox", "radio", "combobox", "spinbutton")
FORMS = [((APPS / "form.py", kit, "--out", os.devnull), "Entry form") for kit in ("gtk3", "qt")]
CONTROLS = [((APPS / "controls.py", kit), f"Controls {kit}") for kit in ("gtk3", "qt")]


def clicks(desktop, workspace):
    """The first click's time, and the median of later ones. Each click changes the status line."""
    form = desktop.program(APPS / "form_tk.py", "--fields", EVERY_KIND, title="Tk form")
    with form as app, deskhand.Toolbox(workspace) as box:
        time.sleep(START_UP_SECONDS)  # for which a new program is given time to offer a tree
        box.invoke("ui_list_windows")
        ocr._known.clear()
        times = []
        for _ in range(10):
            started = time.perf_counter()
            box.invoke("ui_click", {"window": "Tk form", "target": "button:Save", "foreground": True})
            times.append((time.perf_counter() - started) * 1000)
        eventually(lambda: app.output.count('"saved"') == len(times), "every click to arrive")
    return {"first": times[0], "later": statistics.median(times[1:])}


def truths(desktop, programs):
    """For each program: its picture, what OCR sees, and the named controls of its tree with their boxes."""
    for argv, title in programs:
        with (
            desktop.program(*argv, title=title),
            closing(Desktop(open_accessibility_backend(), Screen(), open_sight)) as session,
        ):
            window = session.window(title)
            picture, bounds = session.sight.picture(window), session.on_screen(window).bounds
            told = [e for e in session.read(window).walk() if e.role in ROLES and e.name and e.showing]
            whole = Rect(0, 0, *picture.size)
            boxes = []
            for element in told:
                box, *around = session.screen_boxes(
                    [element, *(e for e in element.ancestors() if e.role != "tab")]
                )
                # Qt says that what is scrolled out of view is showing.
                if box and all(each.holds(*box.center) for each in around if each):
                    boxes.append((element, box.mapped(bounds, whole)))
            yield picture, partial(session.sight.read, window), boxes


def reading(desktop):
    counts = Counter()
    for _, read, boxes in truths(desktop, FORMS + CONTROLS):
        seen = read().children
        for element, box in boxes:
            same = [e for e in seen if (e.role, plain(e.name)) == (element.role, plain(element.name))]
            right = any(box.holds(*each.box.center) for each in same)
            counts["found" if right else "elsewhere" if same else "missed"] += 1
            if not right:
                print(f"    {element.window.title}: {element} {'is seen elsewhere' if same else 'is missed'}")
    print(f"OCR beside the tree, by role, name and place, of {counts.total()} controls: {dict(counts)}")


def pointing(desktop, name, url):
    """`first answer` is what trusting the model would do, and `two views` what deskhand does."""
    cases = [
        (picture, Selector(element.role, element.name), box)
        for picture, _, boxes in truths(desktop, FORMS)
        for element, box in boxes
    ]
    first, both = Counter(), Counter()
    with closing(open_model(Config(), name, url)) as model:
        answers = {}

        def ask(picture, question):
            picture.save(file := io.BytesIO(), "PNG")
            message = UserMessage(question, base64.b64encode(file.getvalue()).decode())
            if message not in answers:
                request = Request("Answer exactly what is asked.", (message,), max_tokens=40)
                answers[message] = model.reply(request, Listener()).text
                print(f"    {answers[message]!r}", flush=True)
            return answers[message]

        for picture, wanted, box in cases:
            print(f"  {wanted}, at {tuple(box)}")
            whole = Rect(0, 0, *picture.size)
            first[judged(partial(finder.point_at, ask, picture, whole, str(wanted)), box)] += 1
            both[judged(partial(finder.locate_with_model, ask, picture, str(wanted)), box)] += 1
    print(f"{len(cases)} targets. First answer: {dict(first)}. Two views: {dict(both)}")


def judged(find, box):
    try:
        return "hit" if box.holds(*find()) else "wrong place"
    except finder.UnsureAnswer:
        return "no place"


def main():
    with scratch() as workspace, private_desktop() as desktop:
        os.environ.update(desktop.env)
        if sys.argv[1:2] == ["ocr"]:
            reading(desktop)
            return
        if sys.argv[1:2] == ["vision"]:
            from fixtures.vision_model import served

            with nullcontext(sys.argv[2:]) if sys.argv[2:] else served() as (name, url):
                pointing(desktop, name, url)
            return
        for title, least in (("in a new process", 10), ("with the OCR model loaded already", None)):
            times = clicks(desktop, workspace)
            show_times(f"a click by sight, {title}", times)
            show_ratio("a later one is faster by", times["first"] / times["later"], at_least=least)


if __name__ == "__main__":
    main()

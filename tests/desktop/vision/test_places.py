"""Targets that have no text: found by a vision model, or taught by a person."""

import base64
import io
import json
import re
from contextlib import closing

import pytest
from PIL import Image, ImageChops, ImageDraw

from deskhand import DeskhandError, Toolbox
from deskhand.desktop.geometry import Rect
from deskhand.desktop.vision import finder
from deskhand.desktop.vision.patches import Patch
from deskhand.gate.run import Run
from fixtures.errors import fails
from fixtures.scripted_model import PROVIDERS, ScriptedServer, refusal
from tests.desktop.vision.conftest import FORM, TITLE, Tk

pytestmark = pytest.mark.usefixtures("impatient")
full = pytest.mark.full


def red_in(picture):
    """What a perfect model would answer about the picture that it was sent."""
    red, green, _ = picture.convert("RGB").split()
    edges = ImageChops.subtract(red, green).point(lambda shade: 255 * (shade > 200)).getbbox()
    return json.dumps({"x": (edges[0] + edges[2]) // 2, "y": (edges[1] + edges[3]) // 2}) if edges else "none"


def sees_red(body):
    (png,) = re.findall(r"iVBOR[\w+/=]+", json.dumps(body))
    return red_in(Image.open(io.BytesIO(base64.b64decode(png))))


def configure(home, model, url):
    settings = f'vision = "seer"\n[models.seer]\nmodel = "{model}"\nbase_url = "{url}"\n'
    (home / "config.toml").write_text(settings)


@pytest.fixture
def with_model(tk, home, workspace):
    """Opens the form with a toolbox whose vision model is a scripted server."""

    def configured(server, provider, *options):
        configure(home, f"{provider}:scripted", server.url(provider))
        boxes.append(Toolbox(workspace))
        return Tk(boxes[-1], tk("--icons", "--fields", "customer", *options).program)

    boxes = []
    yield configured
    for box in boxes:
        box.close()


def teach(ui, desktop, name, place):
    """Points at a place of the window, as a person would once asked to."""

    def point(*_progress):
        window = desktop.run("xdotool", "search", "--onlyvisible", "--name", TITLE)
        desktop.run("xdotool", "mousemove", "--window", window, *place)

    desktop.run("xdotool", "mousemove", 0, 0)
    with Run(ui.box._gate, "test") as run:
        return run.invoke("ui_teach", {"target": name, "window": TITLE}, on_progress=point)


@pytest.mark.parametrize("size", [(400, 300), (3000, 1700)])
@pytest.mark.parametrize("place", [(0.03, 0.05), (0.5, 0.5), (0.96, 0.9)])
def test_an_answer_is_mapped_back_through_scale_and_offset(size, place):
    picture, (x, y) = Image.new("RGB", size, "white"), (int(size[0] * place[0]), int(size[1] * place[1]))
    ImageDraw.Draw(picture).ellipse((x - 9, y - 9, x + 9, y + 9), fill="red")
    found = finder.locate_with_model(lambda shown, _question: red_in(shown), picture, "dot")
    assert abs(found[0] - x) <= 3
    assert abs(found[1] - y) <= 3


@pytest.mark.parametrize(
    "answer", ["none", "", "It is red.", '{"x": 200, "y": 150}', '{"x": 9000, "y": 1}', "(-5, 20)", "1 2 3"]
)
def test_a_habit_or_a_non_answer_is_never_a_place(answer):
    picture = Image.effect_noise((400, 300), 90).convert("RGB")
    with pytest.raises(finder.UnsureAnswer):
        finder.locate_with_model(lambda *_: answer, picture, "dot")


@pytest.mark.parametrize("provider", [PROVIDERS[0], *(pytest.param(p, marks=full) for p in PROVIDERS[1:])])
def test_a_vision_model_is_asked_only_for_what_ocr_cannot_find(with_model, provider):
    with closing(ScriptedServer(sees_red)) as server:
        ui = with_model(server, provider)
        assert ui("click", "button:Clear")["found_by"] == "ocr"
        assert not server.requests
        assert [ui("click", "button:red circle")["found_by"] for _ in range(2)] == ["vision"] * 2
        assert len(server.requests) == 2  # two views for the first click, and none for the second
        ui("click", "button:Swap")
        ui.hears("swapped")
        ui("click", "button:red circle")
        assert ui.hears("clicked", 3) == ["circle"] * 3


@full
def test_a_failing_model_or_one_that_settles_for_another_button_clicks_nothing(with_model, monkeypatch):
    with closing(ScriptedServer(refusal("no images"))) as server:
        ui = with_model(server, "openai")
        with fails("NOT_FOUND", "no images"):
            ui("click", "button:Submit")
        shot, window = ui("screenshot", "button:Save")["area"], ui("screenshot", "window")["area"]
        point = shot["x"] - window["x"] + 9, shot["y"] - window["y"] + 9
        monkeypatch.setattr(finder, "locate_with_model", lambda *_: point)
        with fails("NOT_FOUND", 'pointed at button "Save"'):
            ui("click", "button:Submit")
        assert not ui.said("saved")


def test_a_taught_place_follows_its_window_and_is_checked_each_time(tk, desktop, workspace, monkeypatch):
    monkeypatch.setattr(finder, "REST_SECONDS", 0.2)
    first = tk("--icons", "--fields", "customer")
    assert teach(first, desktop, "Go", first.hears("places")[0]["triangle"]) == {"target": "button:Go"}
    first.program.end()

    with (
        desktop.program(FORM, "--icons", "--fields", "customer", "--title", f"{TITLE} 2", title=" 2$") as app,
        Toolbox(workspace) as box,
    ):
        ui = Tk(box, app)
        box.invoke("ui_move_window", {"window": TITLE, "x": 40, "y": 500})
        assert ui("click", "button:Go")["found_by"] == "taught"
        ui("click", "button:Swap")
        ui.hears("swapped")
        with fails("NOT_FOUND", "does not look as it did"):
            ui("click", "button:Go")
        assert ui.said("clicked") == ["triangle"]
        ui("teach", "go", forget=True)
        with fails("NOT_FOUND", "nothing called"):
            ui("teach", "go", forget=True)


@full
def test_a_taught_field_is_typed_into_and_a_blank_place_is_refused(tk, desktop):
    ui = tk("--icons", "--fields", "customer,product")
    teach(ui, desktop, "textbox:Article", (250, 43))
    for text in ("Lamp", "Desk"):
        done = ui("set_value", "textbox:Article", value=text)
        assert (done["found_by"], done["delivery"]) == ("taught", "verified")
    ui("click", "button:Save")
    assert ui.hears("saved") == [{"customer": "", "product": "Desk"}]
    with fails("TIMEOUT", "did not come to rest"):
        ui("teach", "Nothing", timeout_ms=0)
    with fails("UNSUPPORTED", "nothing is drawn"):
        finder.place_at((200, 200), None, [Image.new("RGB", (400, 400))])


def test_a_patch_is_found_only_where_it_is_the_only_one():
    picture = Image.new("RGB", (300, 200), "white")
    ImageDraw.Draw(picture).text((50, 60), "Print", "black")
    patch = Patch.parse(Patch.cut(picture, Rect(40, 50, 50, 30)).text())
    assert patch.find(ImageChops.offset(picture, 100, 70)) == Rect(140, 120, 50, 30)
    picture.paste(patch.image, (200, 10))
    assert patch.find(picture) is None
    assert Patch.cut(picture, Rect(0, 150, 20, 20)).find(picture) is None
    with fails("INVALID_ARGS"):
        Patch.parse("bm90IGEgcGljdHVyZQ==")


@full
@pytest.mark.timeout(3000)
def test_a_real_small_model_never_causes_a_wrong_click(tk, home, workspace):
    from fixtures import vision_model

    with vision_model.served() as (model, url):
        configure(home, model, url)
        with Toolbox(workspace) as box:
            ui = Tk(box, tk("--icons").program)
            try:
                ui("click", "button:red circle")
                outcome = ui.hears("clicked")
            except DeskhandError as error:
                outcome = error.message
    # It must have answered: a server's error would be "of no help".
    assert outcome == ["circle"] or re.search("the vision model (named no|pointed)", outcome)
    assert not ui.said("saved")
    assert "triangle" not in ui.said("clicked")

import pytest

from deskhand.desktop.geometry import Rect, ScreenWindow


def window(bounds, frame=None):
    return ScreenWindow("1", "Orders", "orders", 1, bounds, frame or bounds)


@pytest.mark.parametrize("scale", [1, 1.1, 1.25, 1.5, 2, 3])
@pytest.mark.parametrize("size", [(400, 300), (400, 400), (1200, 80)])
@pytest.mark.parametrize("origin", [(0, 0), (250, 125)])
def test_a_toolkits_units_and_origin_become_screen_points(scale, size, origin):
    real = Rect(-800, 500, round(size[0] * scale), round(size[1] * scale))
    corner = Rect(origin[0] + size[0] - 20, origin[1] + size[1] - 20, 10, 10)
    x, y, width, _ = window(real, real.grown(1, 1, 24, 4)).place(corner, Rect(*origin, *size))
    assert (x, y, width) == pytest.approx(
        (-800 + (size[0] - 20) * scale, 500 + (size[1] - 20) * scale, 10 * scale), abs=1
    )


def test_a_toolkit_may_count_the_title_bar_as_part_of_its_window():
    real = Rect(801, 524, 400, 300)
    placed = window(real, Rect(800, 500, 402, 328)).place(Rect(1, 24, 10, 10), Rect(0, 0, 402, 328))
    assert placed == Rect(801, 524, 10, 10)


def test_a_toolkit_may_count_a_shadow_that_the_compositor_does_not():
    placed = window(Rect(800, 500, 400, 300)).place(Rect(26, 26, 10, 10), Rect(0, 0, 452, 352))
    assert placed == Rect(800, 500, 10, 10)

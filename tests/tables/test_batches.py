"""A batch that is judged as a whole must read as its single cells do."""

import random
from collections import Counter

import pytest

from deskhand.tables.batches import JOINT, recognise
from deskhand.tables.values import ColumnProfile, read_cell

STYLES = [
    ["1", "-20", "0", "1.5", "0.125", "1234.567", "1.234", "-12.500", "", "007"],
    ["$1,234.50", "-$9.00", "$0.10", "$1234.00", "", "€9.00", "$12,34.00"],
    ["1.234,50 €", "-9,00 €", "0,10 €", "", "9,00", "09,00 €"],
    ["1.234,50", "9,00", "1.234.567,00", "", "9.00", "1.234"],
    [
        "2024-01-31",
        "2024-02-29 09:30:00",
        "2024-03-01T00:00:00",
        "",
        "2024-02-30",
        "2024-04-31",
        "2024-00-01",
    ],
]


def profile_of(cells):
    profile = ColumnProfile()
    profile.add(Counter(cells))
    return profile.proofs, set(profile.units), profile.has_times, bool(profile.ambiguous(profile.kind))


@pytest.mark.parametrize("style", STYLES)
def test_a_uniform_batch_reads_as_its_cells_do(style):
    chance, recognised = random.Random(1), 0
    for _ in range(300):
        cells = chance.choices(style, k=chance.randint(1, 4))
        if uniform := recognise(JOINT.join(cells)):
            recognised += 1
            assert uniform.respell(JOINT.join(cells)).split(JOINT) == [read_cell(it).plain for it in cells]
            assert {read_cell(it).kind for it in cells if it} == {uniform.kind}
            assert profile_of(uniform.samples) == profile_of(cells)
            places = {len(read_cell(it).plain.partition(".")[2]) for it in cells if it}
            assert uniform.places is None or places == {uniform.places}
            assert uniform.is_ambiguous == any(read_cell(it).other for it in cells)
    assert recognised > 30

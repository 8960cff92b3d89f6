import pytest

from deskhand.automation.response import Tone, mask_cells, tone_of


@pytest.mark.parametrize(
    ("expected", "messages"),
    [
        (
            Tone.SUCCESS,
            ["Saved", "3 added, 0 errors", "Datensatz gespeichert", "保存成功", "Saved 4. Errors: 0"],
        ),
        (Tone.FAILURE, ["Not saved", "Couldn't be saved", "Unsuccessful", "Nicht gespeichert", "保存失败"]),
        (Tone.BUSY, ["Saving", "Talking to the server...", "正在保存", "Wird gespeichert…"]),
        (Tone.DOUBT, ["Please complete all fields", "The quantity entered is out of range"]),
        (Tone.DOUBT, ["Please say when it was booked", "Only 3 of 5 saved"]),
        (Tone.SUCCESS, ["Saved. Please enter the next", "Credit limit saved"]),
        (Tone.FAILURE, ["保存不成功", "Client non enregistré", "Pedido no guardado"]),
        (Tone.NEUTRAL, ["Ready", "Notes: 3", "Unsaved changes", "Record 17"]),
    ],
)
def test_tones(expected, messages):
    assert {message: tone_of(message) for message in messages} == dict.fromkeys(messages, expected)


def test_a_rows_own_cells_say_nothing():
    assert tone_of(mask_cells("Saved Trial and Error Ltd", ["Trial and Error Ltd", "S"])) == Tone.SUCCESS

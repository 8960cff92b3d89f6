import pytest

import deskhand


@pytest.fixture
def preview(workspace):
    """What the user is shown for a call, to which they say no."""

    def ask(tool, args):
        questions = []
        with (
            deskhand.Toolbox(workspace, mode="ask", approve=questions.append) as box,
            pytest.raises(deskhand.DeskhandError, match="DENIED"),
        ):
            box.invoke(tool, args)
        return questions[0].preview

    return ask


@pytest.fixture
def sibling(workspace):
    folder = workspace.parent / "sibling"
    folder.mkdir()
    return folder

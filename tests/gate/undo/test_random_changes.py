import random
from contextlib import suppress

import pytest

from deskhand import DeskhandError
from deskhand.gate.run import Run
from tests.gate.undo.chance import random_step, random_tree
from tests.gate.undo.trees import whole_picture, without_folder_times

SEEDS = [*range(12), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(12, 200))]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_changes_undo_to_the_identical_tree_and_redo_to_the_changed_one(desk, workspace, seed):
    chance = random.Random(seed)
    states = [random_tree(chance, workspace)]
    with Run(desk.gate, "python") as run:
        run.invoke("write_file", {"path": "first", "content": ""})
        states.append(whole_picture(workspace))
        for _ in range(8):
            with suppress(DeskhandError):
                run.invoke(*random_step(chance, workspace))
            states.append(whole_picture(workspace))

    for _ in range(2):
        desk.undo()
        assert whole_picture(workspace) == states[0]
        desk.redo()
        assert whole_picture(workspace) == states[-1]

    steps = [it["step"] for it in desk.history(run.id)[0]["steps"] if it["count"]]
    for step in reversed(steps):
        desk.undo(run.id, step)
        assert whole_picture(workspace) == states[step - 1]
    for step in steps:
        desk.redo()
        assert without_folder_times(whole_picture(workspace)) == without_folder_times(states[step])
    assert whole_picture(workspace) == states[-1]

import pytest

from deskhand.api_agent import Agent
from tests.models.conftest import serve as serve
from tests.models.conftest import waits as waits


@pytest.fixture
def seen():
    """The events of every run in this test."""
    return []


@pytest.fixture
def run(workspace, seen):
    """Runs a task, in this process, with a scripted server as the model."""

    def run_task(server, task="Do it", *, provider="openai", resume=None, **options):
        agent = Agent(f"{provider}:scripted", server.url(provider), workspace, **options)
        return agent.run(task, on_event=seen.append, resume=resume)

    return run_task

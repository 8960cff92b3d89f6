from contextlib import ExitStack

import pytest

from deskhand.agent.conversation import Conversation
from deskhand.api_agent import Agent
from deskhand.assemble import open_gate
from deskhand.models.roles import Choices
from tests.models.conftest import serve as serve
from tests.models.conftest import waits as waits


@pytest.fixture
def seen():
    """The events of every run in this test."""
    return []


@pytest.fixture
def run(workspace, seen):
    """Runs a task, in this process, with a scripted server as the model."""

    def run_task(server, task="Do it", *, provider="openai", resume=None, plan=False, brief=None, **options):
        agent = Agent(f"{provider}:scripted", server.url(provider), workspace, **options)
        return agent.run(task, on_event=seen.append, resume=resume, plan=plan, brief=brief)

    return run_task


@pytest.fixture
def talk(workspace, seen):
    """Opens a chat's conversation: with a scripted server, or with the configured model."""
    with ExitStack() as opened:

        def conversation(server=None, person=None, *, mode="auto", approve=None, tools=(), **choices):
            gate = opened.enter_context(open_gate(workspace, mode, approve, tools=tools))
            choices |= {"model": "openai:scripted", "base_url": server.url()} if server else {}
            return opened.enter_context(Conversation(gate, "chat", Choices(**choices), seen.append, person))

        yield conversation

import secrets

import pytest
from helpers import write_library
from server.serving import add_key, ok, serving


class Member:
    """A user of the team's workspace, with a key for each role."""

    def __init__(self, server, workspace, name=None, *, location=None, **files):
        self.name = name or f"user{secrets.token_hex(4)}"
        self.folder = write_library(workspace / "user" / self.name / "memories", **files)
        self.agent_key, self.reviewer_key = (
            add_key(location or workspace, self.name, role) for role in ("agent", "reviewer")
        )
        self.agent, self.reviewer = server.client(self.agent_key), server.client(self.reviewer_key)

    def start(self, **options):
        """A new task's path."""
        return f"/v1/tasks/{ok(self.agent.post('/v1/tasks', json=options))['id']}"


@pytest.fixture(scope="session")
def running_team(tmp_path_factory):
    root = tmp_path_factory.mktemp("team")
    write_library(root / "workspace/user/default/memories")
    env = {
        "EXPERIENCE_STATE": str(root / "state"),
        "EXPERIENCE_CACHE": str(root / "cache"),
        "EXPERIENCE_ENCODER": "none",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EXPERIENCE_STATE", env["EXPERIENCE_STATE"])
        add_key(root / "workspace")
    with serving(root / "workspace", "--allow-host", "Team.Example", env=env) as server:
        server.workspace, server.env = root / "workspace", env
        yield server


@pytest.fixture
def team(running_team, private_folders, monkeypatch):
    """One server for many tests, each of which brings its own users."""
    monkeypatch.setenv("EXPERIENCE_STATE", running_team.env["EXPERIENCE_STATE"])
    return running_team


@pytest.fixture
def join(team):
    return lambda *name, **files: Member(team, team.workspace, *name, **files)


@pytest.fixture
def member(join):
    return join()

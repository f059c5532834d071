"""For the conftest of each folder that needs PostgreSQL."""

from importlib.util import find_spec

import postgres_server
import pytest
from conftest import missing

from experience_loader.journal import counters


@pytest.fixture(scope="session")
def postgres():
    if not find_spec("psycopg_pool"):
        missing("the postgres extra")
    if not (programs := postgres_server.find_programs()):
        missing("PostgreSQL with pgvector: export POSTGRES_BIN=$(.ci/postgres)")
    with postgres_server.running(programs) as server:
        yield server


@pytest.fixture
def postgres_location(postgres):
    url = postgres.new_database()
    yield url
    counters._saver.save_all()  # Or a later test would be warned that they cannot be saved.
    # Or the pools of a hundred tests would use up the server's connections.
    postgres_server.sql(postgres.url(), f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

import pytest
from helpers import write_library
from postgres_fixtures import postgres, postgres_location  # noqa: F401

from experience_loader.stores import open_store
from experience_loader.stores.copy import copy_library


@pytest.fixture
def url(postgres_location, tmp_path_factory):  # noqa: F811
    """A database in which the default user has the small library of `write_library`."""
    folder = write_library(tmp_path_factory.mktemp("library"))
    copy_library(open_store(folder, None), open_store(postgres_location, None))
    return postgres_location

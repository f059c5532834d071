"""Every kind of store, each as the location of a new and empty library."""

import pytest

from experience_loader.stores import open_store

# To add a kind of store: name it here, and define or import a fixture called `<kind>_location`.
KINDS = [
    "folder",
]


@pytest.fixture
def folder_location(tmp_path_factory):
    return str(tmp_path_factory.mktemp("library"))


@pytest.fixture(params=KINDS)
def location(request):
    return request.getfixturevalue(f"{request.param}_location")


@pytest.fixture
def store(location):
    return open_store(location, None)

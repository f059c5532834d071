import pytest
import scenario

from experience_loader import Library


@pytest.fixture
def folder(tmp_path):
    return scenario.write(tmp_path / "memories")


@pytest.fixture
def library(folder):
    return Library(folder)


@pytest.fixture
def airline():
    return scenario.Airline()

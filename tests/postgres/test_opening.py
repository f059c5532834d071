"""URLs, migrations, and databases that are not as they should be."""

import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from postgres_server import PASSWORD, sql

from experience_loader import ExperienceError, Library
from experience_loader.stores import open_store


def refusal(url):
    with pytest.raises(ExperienceError) as caught:
        Library(url)
    assert "\n" not in str(caught.value)
    assert "Zq9" not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


def new_role(postgres, url):
    """The URL for a role that owns the database and is no superuser."""
    name = url.rpartition("/")[2]
    sql(url, f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'; ALTER DATABASE {name} OWNER TO {name}")
    return postgres.url(name, role=name)


@pytest.mark.parametrize(
    "password", ["a@Zq9", "a/Zq9", "12/Zq9", "Zq9/a", "Zq9%zz", "Zq9 a", "Zq9\0", "Zq9\udcff", "a/b?Zq9"]
)
def test_a_password_that_breaks_the_url_is_not_repeated(postgres, password):
    assert "Percent-encode" in refusal(postgres.url().replace(PASSWORD, password))


def test_a_near_miss_is_not_taken_for_a_folder(postgres):
    for location in (Path(postgres.url()), f"host=127.0.0.1 port={postgres.port} password={PASSWORD}"):
        assert "not of the form postgresql://" in refusal(location)


def test_the_servers_own_reason_is_given(postgres, caplog):
    assert "password authentication failed" in refusal(postgres.url().replace(PASSWORD, "wrong-Zq9"))
    assert 'database "absent" does not exist' in refusal(postgres.url("absent"))
    assert "encoding LATIN1" in refusal(postgres.new_database("ENCODING LATIN1 TEMPLATE template0"))
    assert "Zq9" not in caplog.text


def test_every_spelling_of_a_url_is_the_same_library(postgres, url):
    spellings = [
        url.replace("postgresql:", "postgres:"),
        url.replace("postgresql:", "postgresql+psycopg:"),
        url.replace(f":{PASSWORD}", "") + f"?password={PASSWORD}&sslmode=disable",
        f" {url}\r\n",
    ]
    for store in (open_store(spelling, None) for spelling in spellings):
        assert store.identity == f"postgresql://{url.partition('@')[2]} (user default)"
        assert len(store.listing("cases")) == 2


def test_a_missing_extra_names_its_install_command(postgres):
    hide = "import sys; sys.modules['psycopg'] = None; from experience_loader.cli import main; main(sys.argv[1:])"
    done = subprocess.run(
        [sys.executable, "-c", hide, "list", "--library", postgres.url()], capture_output=True, text=True
    )
    (line,) = done.stderr.splitlines()
    assert "pip install" in line and "[postgres]" in line


def test_replicas_that_start_together_migrate_once(postgres_location):
    # Each URL has its own pool, as a process would.
    urls = [f"{postgres_location}?application_name=replica{number}" for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(Library, urls))
    assert sql(postgres_location, "SELECT number FROM experience_loader.migrations") == [(1,)]


def test_a_migration_is_whole_and_keeps_data_and_an_old_release_refuses_the_result(url, monkeypatch):
    from experience_loader.stores.postgres import migrations

    Library(url).task(id="t").open_intent("kept")
    later = [*migrations.MIGRATIONS, "ALTER TABLE tasks ADD COLUMN note text"]
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "MIGRATIONS", [*later, "ALTER TABLE absent ADD COLUMN note text"])
        assert "absent" in refusal(f"{url}?application_name=broken")
        patch.setattr(migrations, "MIGRATIONS", later)
        assert Library(f"{url}?application_name=new").task(id="t").ledger()["intents"][0]["text"] == "kept"
    assert "newer experience-loader" in refusal(f"{url}?application_name=old")


def test_a_role_that_may_not_add_pgvector_is_told_who_can(postgres, postgres_location):
    url = new_role(postgres, postgres_location)
    assert "Have a superuser run CREATE EXTENSION vector" in refusal(url)
    sql(postgres_location, "CREATE SCHEMA extensions; CREATE EXTENSION vector SCHEMA extensions")
    sql(postgres_location, "GRANT USAGE ON SCHEMA extensions TO PUBLIC")
    from experience_loader.search.shared_vectors import SharedVectors

    vectors = SharedVectors(open_store(url, None).database, "al", "encoder")
    vectors.write({"a": bytes(8)})
    assert dict(vectors.read(["a"])) == {"a": bytes(8)}


def test_a_server_without_pgvector_is_told_what_to_install(postgres_location):
    # Ours has it, so an empty table stands in front of the server's list of extensions.
    sql(postgres_location, "CREATE TABLE pg_available_extensions (name text)")
    assert "Install pgvector" in refusal(f"{postgres_location}?options=-csearch_path%3Dpublic,pg_catalog")

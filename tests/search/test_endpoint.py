import pytest

from experience_loader.errors import ExperienceError
from experience_loader.search import embedding


@pytest.mark.parametrize("route", ["", "/v1", "/v1/", "/v1/embeddings"])
def test_the_model_and_key_are_sent_to_the_embeddings_route(desk, endpoint, monkeypatch, route):
    monkeypatch.setenv("EXPERIENCE_ENCODER", endpoint.url.removesuffix("/v1") + route)
    monkeypatch.setenv("EXPERIENCE_ENCODER_MODEL", "small")
    monkeypatch.setenv("EXPERIENCE_ENCODER_KEY", "sesame")
    matches = desk.searcher().find("pay the fine", 1)
    assert (matches.hits[0].case.name, matches.notes) == ("late_fee", [])
    assert set(endpoint.requests) == {("/v1/embeddings", "Bearer sesame", "small")}


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((401, "sesame is not\na key"), "answered 401.*EXPERIENCE_ENCODER_KEY"),
        ((404, "no such model"), "answered 404.*no such model"),
        ((200, "<html>"), "did not answer with embeddings"),
        ((200, '{"data": []}'), "one vector"),
        ((200, '{"data": [{"embedding": [NaN]}]}'), "one vector"),
    ],
)
def test_a_wrong_endpoint_is_an_error_without_secrets(desk, endpoint, monkeypatch, reply, cause):
    monkeypatch.setenv("EXPERIENCE_ENCODER_KEY", "sesame")
    endpoint.reply = reply
    with pytest.raises(ExperienceError, match=cause) as raised:
        desk.searcher(f"{endpoint.url}?key=sesame").find("fine", 1)
    assert "sesame" not in str(raised.value)
    assert "\n" not in str(raised.value)


def test_an_endpoint_that_is_down_is_an_error(desk, endpoint):
    endpoint.shutdown()
    endpoint.server_close()
    with pytest.raises(ExperienceError, match="cannot be reached"):
        desk.searcher(endpoint.url).find("fine", 1)


def test_ngrams_bridge_an_outage_of_an_endpoint_that_worked(desk, endpoint, monkeypatch):
    monkeypatch.setattr(embedding, "RETRY_SECONDS", 0)
    searcher = desk.searcher(endpoint.url)
    searcher.find("fine", 1)
    endpoint.reply = 503, "restarting"
    matches = searcher.find("fine", 1)
    assert matches.hits[0].case.name == "late_fee"
    assert "answered 503" in matches.notes[0]

    endpoint.reply, endpoint.width = None, 128
    assert searcher.find("fine", 1).notes == []

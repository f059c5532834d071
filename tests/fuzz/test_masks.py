"""Masking takes any text, in linear time, and no neighbour hides a secret from it."""

import pytest
from fuzz.harness import Target, capped, seeded, try_mutations
from hypothesis import given
from hypothesis import strategies as st

from experience_loader.learning.mining.people import People
from experience_loader.learning.mining.refusals import kind_of
from experience_loader.masking import mask, mask_private

PRIVATE = ["ann.lee@example.com", "sk-" + "a1B2" * 8, "4111 1111 1111 1111", "+44 20 7946 0958"]
WORDS = [
    *(
        "a",
        "A",
        "1",
        " ",
        "\n",
        ".",
        "-",
        "_",
        "1 ",
        "1.",
        "a.",
        "Aa ",
        "漢",
        "１",
        "²",
        "{name} ",
        "\\n",
        "#",
    ),
    *(
        "password=",
        'token: "',
        "://a:",
        "a@",
        "curl ",
        "cookie: a=b;",
        "BEGIN PRIVATE KEY ",
        "eyJa.",
        "/home/",
    ),
]


def hide(data):
    text = data.decode(errors="replace")
    for masked in (mask(text), mask_private(text), People().hide(text, guess=True)):
        masked.encode()


SAMPLE = f"I am Ann Lee of 12 High Street: {', '.join(PRIVATE)}, order #W1234567, password: hunter22"
TARGETS = {"mask": Target(hide, [SAMPLE.encode()], WORDS)}


def test_damaged_text():
    try_mutations(TARGETS["mask"], 200)


NOISE = st.lists(st.sampled_from(WORDS), max_size=8).map("".join)


@seeded(200)
@given(NOISE, st.sampled_from(PRIVATE), NOISE)
def test_what_is_private_goes_whatever_stands_around_it(before, private, after):
    for masked in (mask, mask_private):
        assert private not in masked(f"{before}, {private}, {after}")


@pytest.mark.parametrize("word", WORDS)
def test_a_long_run_is_not_quadratic(word):
    text = word * (60_000 // len(word)) + "!"
    with capped():
        kind_of(People().hide(text, guess=True))

"""Where the values in a call came from."""

import re
from collections.abc import Iterator, Sequence

from experience_loader.learning.mining.personal_fields import is_personal_field
from experience_loader.learning.mining.runs import Attempt, scalars
from experience_loader.learning.mining.vocabulary import DATE

_ID = re.compile(r"(?=\S*\d)\S{3,80}")


def supplied(earlier: Sequence[Attempt], use: Attempt) -> Iterator[str]:
    """The arguments with an id that the agent first saw in the result of one of the `earlier` calls."""
    for name, given in () if use.command else use.args.items():
        ids = [v for v in scalars(given) if type(v) is str and _ID.fullmatch(v) and not DATE.match(v)]
        if not is_personal_field(name) and any(_source(id_, use) in earlier for id_ in ids[:10]):
            yield name


def _source(id_: str, use: Attempt) -> Attempt | None:
    first = use.run.first_to_show.get(id_)
    if first is None or any(id_ in said.text for said in use.run.said[: first.said_before]):
        return None
    return first

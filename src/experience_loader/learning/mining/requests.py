"""The sentence in which a user asked for an action, among the greetings, ids and yeses around it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from experience_loader.format.text import collapse, shorten
from experience_loader.gate.names import words
from experience_loader.learning.mining.people import People
from experience_loader.learning.mining.runs import Attempt, Run
from experience_loader.learning.mining.vocabulary import PLACEHOLDER, YES, overlap, stems
from experience_loader.proposals import CaseDraft

_MOST_CASES = 25
_LENGTH = 240
_MESSAGE_LENGTH = 3_000
_NOT_PROSE = re.compile(r"```.*?(?:```|\Z)|<([a-z_-]{4,40})>.*?</\1>|https?://\S+|###\w+###|\*\*", re.DOTALL)
_BREAK = re.compile(
    r"(?<!\b[A-Z][rs]\.)(?<!\bMrs\.)(?<!\be\.g\.)(?<!\bi\.e\.)(?<=[.!?])\s+|(?<=[.!?][”\"])\s+|(?<=[。！？])|\n+"
)
_OPENING = re.compile(
    r"^(?:(?:hi|hello|hey|good (?:morning|afternoon|evening)|thanks|thank you|yes|yeah|ok(?:ay)?|sure|great"
    r"|perfect|well"
    r"|alright|actually|also|and|but|so|oh|um+|now|however|additionally|first|second|third|next|finally"
    r"|specifically|then|in that case|bonjour|hola|hallo)"
    r"(?: there| again)?(?:\s*[,!—–:…-]+\s*|(?<=and) |(?<=but) |(?<=also) )|(?:你好|您好|こんにちは"
    r"|すみません)[，、！!,]*|[-*•#>]+\s*|\d[.)]\s+)+",
    re.IGNORECASE,
)
_ASKS = re.compile(
    r"\b(?:like to|please|want|need|(?:can|could) (?:you|i)|hoping|looking to|help me)\b|我[想要]|[请請帮幫]"
    r"|たい|ください|ほしい",
    re.IGNORECASE,
)
_ANSWERS = re.compile(r"\b(?:yes|proceed|confirm\w*|go ahead|thanks?|understand|appreciate)\b", re.IGNORECASE)
_ASIDE = re.compile(
    r"^(?:if|once|(?:the|my) reason|before|since|hypothetically|no|nothing)\b|\b(?:only item|don['’]t have"
    r"|not ready|tell me"
    r"|let me know|(?:price|pay the) difference)\b"
    r"|^(?:please )?(?:put|use|charge)\b.*\b(?:card|paypal|payment method)\b",
    re.IGNORECASE,
)
_ALREADY_DONE = re.compile(r"\b(?:I|we|ve|have|just|already|accidentally) \w{3,}ed\b")
_SMALL_TALK = stems(
    "hi hello hey thanks thank help good great day morning sure yes ok okay need like want name user number "
    "email zip code phone address confirmation hoping could get how today much very works sounds go ahead proceed "
    "confirm all right 你好 您好 谢谢 是的 好的 确认 こんにちは ありがとうございます はい お願いします"
)


class _Sentence(NamedTuple):
    text: str
    stems: frozenset[str]
    message: int
    is_an_aside: bool


class _Request(NamedTuple):
    text: str
    opening: str
    score: float
    is_plain: bool
    """It asks with the action's own verb, or nothing else was asked for."""


class Requests:
    """A word tells of an action if it is in the action's name, or is said before it more often than otherwise."""

    def __init__(self, uses: dict[str, list[Attempt]]) -> None:
        self._uses = uses
        self._sentences: dict[Run, list[_Sentence]] = {}
        self._heard: dict[str, Counter[str]] = defaultdict(Counter)
        for action, attempts in uses.items():
            for use in attempts:
                self._heard[action].update(frozenset().union(*(s.stems for s in self._before(use))))
        self._heard_at_all = sum(self._heard.values(), Counter[str]())
        self._total = sum(map(len, uses.values()))
        self._in_names = Counter(stem for action in uses for stem in stems(action))
        self._everyone = People.of_all(use.run.people for attempts in uses.values() for use in attempts)
        self._weights = {action: self._weigh(action) for action in uses}

    def for_action(self, action: str) -> list[CaseDraft]:
        """The clearest requests, no two alike, each with how its conversation began."""
        found = [best for use in self._uses.get(action, ()) if (best := self._best(use))]
        # Where a run's request is not clear, its best sentence is some aside.
        usual = median(request.score for request in found) if found else 0
        clear = [request for request in found if request.is_plain or request.score >= min(0.8 * usual, usual)]
        kept: dict[frozenset[str], CaseDraft] = {}
        for request in sorted(
            clear, key=lambda request: (not request.is_plain, -request.score, request.text)
        ):
            if len(kept) == _MOST_CASES:
                break
            said = stems(request.text)
            if said - _SMALL_TALK and all(overlap(said, other) < 0.55 for other in kept):
                kept[said] = CaseDraft(self._tidy(request.text), self._tidy(request.opening))
        return list(kept.values())

    def _tidy(self, text: str) -> str:
        return shorten(self._everyone.hide(text[:1].upper() + text[1:], guess=True), _LENGTH)

    def _weigh(self, action: str) -> dict[str, float]:
        own, others = len(self._uses[action]), self._total - len(self._uses[action])
        weights = {
            stem: max(count / (own + 2) - (self._heard_at_all[stem] - count + 1) / (others + 2), 0)
            for stem, count in self._heard[action].items()
            if stem not in _SMALL_TALK
        }
        for stem in stems(action):
            weights[stem] = weights.get(stem, 0) + 0.7 / self._in_names[stem]
        return weights

    def _best(self, use: Attempt) -> _Request | None:
        sentences, weights = self._before(use), self._weights[use.action]
        if use.command and sentences:  # A coding session has many tasks, and a command serves the latest.
            sentences = [sentence for sentence in sentences if sentence.message == sentences[-1].message]
        sentences = [sentence for sentence in sentences if not self._names_a_sibling(sentence, use)]
        if only := _only_request(sentences, use):
            sentences = only
        # "I booked a flight" does not ask to book one, so the verb counts more as it stands in the name.
        verb = re.compile(rf"\b{re.escape(''.join(words(use.action)[:1]))}\b", re.IGNORECASE)
        scores = [
            _score(sentence, weights) + 0.4 * bool(verb.search(sentence.text)) - 0.025 * min(at, 15)
            for at, sentence in enumerate(sentences)
        ]
        if not scores:
            return None
        # Later sentences about the same request tend to be details of it.
        enough = min(0.75 * max(scores), max(scores))
        at = next(at for at, score in enumerate(scores) if score >= enough)
        if self._asks_for_another(sentences[at], use):
            return None
        best = sentences[at]
        is_plain = bool(only or (verb.search(best.text) and _ASKS.search(best.text) and not best.is_an_aside))
        if best.is_an_aside and best.message != sentences[0].message and not verb.search(best.text):
            return None
        opening = _opening(sentences if use.command else self._before(use))
        return _Request(_with_context(sentences, scores, at), opening, scores[at], is_plain)

    def _names_a_sibling(self, sentence: _Sentence, use: Attempt) -> bool:
        """Where a run changed an order's items and its address, "address" alone does not ask for the first."""
        name, own = stems(use.action), self._weights[use.action]
        for action in {attempt.action for attempt in use.run.attempts} & self._weights.keys():
            other, theirs = stems(action), self._weights[action]
            is_named = overlap(name, other) >= 0.5 and sentence.stems & (other - name)
            if is_named and all(own.get(stem, 0) - theirs.get(stem, 0) < 0.25 for stem in sentence.stems):
                return True
        return False

    def _asks_for_another(self, sentence: _Sentence, use: Attempt) -> bool:
        """In a run that failed, the action may be the mistake, so the request has to speak for it clearly."""
        own = _telling(sentence, self._weights[use.action])
        if use.run.conversation.passed is False:
            rivals = (_telling(sentence, w) for action, w in self._weights.items() if action != use.action)
            return own < max([*rivals, 0.5])
        done = {attempt.action for attempt in use.run.attempts if not attempt.command} & self._weights.keys()
        return any(0.85 * _telling(sentence, self._weights[action]) > own for action in done)

    def _before(self, use: Attempt) -> list[_Sentence]:
        if use.run not in self._sentences:
            self._sentences[use.run] = list(_sentences(use.run))
        return [sentence for sentence in self._sentences[use.run] if sentence.message < use.said_before]


def _only_request(sentences: list[_Sentence], use: Attempt) -> list[_Sentence]:
    """Where one message led to one action, it is the request, in whatever words and language."""
    done = {attempt.action for attempt in use.run.attempts if not attempt.only_looks}
    if use.command or done != {use.action} or use.run.conversation.passed is False:
        return []
    asking = [sentence for sentence in sentences if not sentence.is_an_aside]
    asking = asking or [sentence for sentence in sentences if sentence.message == sentences[0].message]
    return asking if len({sentence.message for sentence in asking}) == 1 else []


def _telling(sentence: _Sentence, weights: dict[str, float]) -> float:
    """The most telling word counts most, so that a long sentence does not win by its length."""
    best = sorted((weights.get(stem, 0) for stem in sentence.stems), reverse=True)
    return sum(weight * share for weight, share in zip(best, (1, 0.6, 0.3), strict=False))


def _score(sentence: _Sentence, weights: dict[str, float]) -> float:
    telling = _telling(sentence, weights) * (1.5 if _ASKS.search(sentence.text) else 1)
    details = len(PLACEHOLDER.findall(sentence.text)) + len(re.findall(r"\d+", sentence.text))
    return (
        telling * (0.5 if sentence.is_an_aside else 1) - 0.08 * details - 0.3 * (len(sentence.text) > _LENGTH)
    )


def _with_context(sentences: Sequence[_Sentence], scores: Sequence[float], at: int) -> str:
    """ "Can you change it?" needs the sentence before it."""
    best = sentences[at]
    if at and len(best.stems) <= 6 and re.search(r"\b(?:it|that|them|this|those)\b", best.text):
        previous = sentences[at - 1]
        fits = len(previous.text) + len(best.text) < _LENGTH
        if previous.message == best.message and scores[at - 1] > 0 and fits:
            return f"{previous.text} {best.text[0].upper()}{best.text[1:]}"
    return best.text


def _opening(sentences: Sequence[_Sentence]) -> str:
    """The first message, in as many whole sentences as fit."""
    text = ""
    for sentence in sentences:
        if sentence.message == sentences[0].message and len(text) + len(sentence.text) < _LENGTH:
            text += f" {sentence.text[0].upper()}{sentence.text[1:]}"
    return text.strip()


def _sentences(run: Run) -> Iterator[_Sentence]:
    first = None
    for number, said in enumerate(run.said):
        if not said.by_user:
            continue
        prose = _NOT_PROSE.sub(" ", said.text[: 10 * _MESSAGE_LENGTH]).strip() or re.sub(
            r"</?[\w-]+>", " ", said.text
        )
        for sentence in _BREAK.split(run.people.hide(prose[:_MESSAGE_LENGTH])):
            text = collapse(_OPENING.sub("", sentence.strip()))
            said_in_it = stems(_ALREADY_DONE.sub("", text))
            # "My order is {id}" only supplies a detail.
            needed = 2 if PLACEHOLDER.search(text) and not _ASKS.search(text) else 1
            if len(said_in_it - _SMALL_TALK) >= needed and not text.endswith((":", "：")):
                first = number if first is None else first
                is_an_aside = _ASIDE.search(text) or _ANSWERS.search(sentence)
                is_a_reply = number != first and _is_a_bare_reply(said.text.strip())
                yield _Sentence(text, said_in_it, number, bool(is_an_aside) or is_a_reply)


def _is_a_bare_reply(message: str) -> bool:
    """A yes or a single word, in any language."""
    return (len(message) <= 30 and bool(YES.search(message))) or len(stems(message)) <= 1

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
from experience_loader.learning.mining.vocabulary import PLACEHOLDER, overlap, stems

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
    r"^(?:if|once|before|since|hypothetically|no|nothing)\b|\b(?:only item|don['’]t have|not ready|tell me"
    r"|let me know)\b",
    re.IGNORECASE,
)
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

    def for_action(self, action: str) -> list[str]:
        """The clearest requests, no two alike."""
        found = [best for use in self._uses.get(action, ()) if (best := self._best(use))]
        # Where a run's request is not clear, its best sentence is some aside.
        usual = median(score for score, _ in found) if found else 0
        found = [best for best in found if best[0] >= min(0.8 * usual, usual)]
        kept: dict[frozenset[str], str] = {}
        for _, text in sorted(found, key=lambda best: (-best[0], best[1])):
            if len(kept) == _MOST_CASES:
                break
            text = self._everyone.hide(text, guess=True)
            said = stems(text)
            if said - _SMALL_TALK and all(overlap(said, other) < 0.55 for other in kept):
                kept[said] = shorten(text[0].upper() + text[1:], _LENGTH)
        return list(kept.values())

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

    def _best(self, use: Attempt) -> tuple[float, str] | None:
        sentences, weights = self._before(use), self._weights[use.action]
        if use.command and sentences:  # A coding session has many tasks, and a command serves the latest.
            sentences = [sentence for sentence in sentences if sentence.message == sentences[-1].message]
        # "I booked a flight" does not ask to book one, so the verb counts more as it stands in the name.
        verb = re.compile(rf"\b{re.escape(''.join(words(use.action)[:1]))}\b", re.IGNORECASE)
        scores = [
            _score(sentence, weights) + 0.4 * bool(verb.search(sentence.text)) - 0.025 * min(at, 15)
            for at, sentence in enumerate(sentences)
        ]
        if not scores:
            return None
        at = max(range(len(scores)), key=scores.__getitem__)
        others = {
            attempt.action for attempt in use.run.attempts if not attempt.command
        } & self._weights.keys()
        if any(
            0.85 * _telling(sentences[at], self._weights[a]) > _telling(sentences[at], weights)
            for a in others
        ):
            return None  # It asks for something else that the run did.
        return scores[at], _with_context(sentences, scores, at)

    def _before(self, use: Attempt) -> list[_Sentence]:
        if use.run not in self._sentences:
            self._sentences[use.run] = list(_sentences(use.run))
        return [sentence for sentence in self._sentences[use.run] if sentence.message < use.said_before]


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


def _sentences(run: Run) -> Iterator[_Sentence]:
    for number, said in enumerate(run.said):
        if not said.by_user:
            continue
        prose = _NOT_PROSE.sub(" ", said.text[: 10 * _MESSAGE_LENGTH]).strip() or re.sub(
            r"</?[\w-]+>", " ", said.text
        )
        for sentence in _BREAK.split(run.people.hide(prose[:_MESSAGE_LENGTH])):
            text = collapse(_OPENING.sub("", sentence.strip()))
            said_in_it = stems(text)
            # "My order is {id}" only supplies a detail.
            needed = 2 if PLACEHOLDER.search(text) and not _ASKS.search(text) else 1
            if len(said_in_it - _SMALL_TALK) >= needed and not text.endswith((":", "：")):
                yield _Sentence(
                    text, said_in_it, number, bool(_ASIDE.search(text) or _ANSWERS.search(sentence))
                )

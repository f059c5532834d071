"""Names, addresses and plain-looking ids, which no pattern alone can find: the tools' own fields say what they are."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from experience_loader.gate.names import id_kind, singular, words
from experience_loader.masking import mask

_PERSON = frozenset(
    "user customer client member passenger guest patient employee contact recipient payee sender owner holder "
    "beneficiary person author attendee student traveler traveller first last full given family middle".split()
)
_NAMES = frozenset(
    "surname firstname lastname fullname username recipient payee vorname nachname apellido".split()
)
_PLACES = frozenset("address street zip zipcode postal postcode adresse dirección direccion".split())
_DETAILS = frozenset(
    "dob birth birthday birthdate email phone ssn passport iban password pin passcode passphrase otp cvv cvc secret "
    "wechat imei plate".split()
)
# A `door_code` opens something, whereas a `country_code` or a `sort_key` does not.
_KEYS = frozenset("code key token".split())
_LOCKS = frozenset(
    "door gate alarm access entry lock lockbox unlock wifi security verification recovery backup login auth api "
    "session refresh reset pickup".split()
)
_UNSPACED = (
    (re.compile("姓名|氏名|名前|名字|收件人|联系人|이름"), "{name}"),
    (re.compile("地址|住所|주소"), "{address}"),
    (re.compile("生日|生年月日|电话|電話|手机|密码|验证码|身份证|微信|暗証番号"), "{detail}"),
)
_CAPITALISED = r"[A-ZÀ-ÞА-Я][a-zß-ÿа-я]+(?:[-'’]?[A-Z][a-z]+)?"
_PATTERNS = (
    (
        re.compile(
            r"\b\d{1,5},? (?:[A-Z\d][\w.]* ){1,4}(?:Street|St|Avenue|Ave|Road|Rd|Drive|Dr|Lane|Ln|Boulevard"
            r"|Blvd|Way|Court"
            r"|Ct|Place|Terrace|Parkway|Square)\b(?:,? (?:Suite|Apt\.?|Apartment|Unit|Flat) ?\w+)?"
            r"|\b(?:Suite|Apt\.?|Apartment) #?\d+\w?|\b\w+(?:straße|strasse|weg|platz|gasse) \d+\w?"
            r"|\b\d{1,4},? (?:rue|avenue|boulevard) [^,.\n]{3,30}|\b(?:Calle|Avenida|Rua|Via) [^,.\n\d]{3,30},? ?\d+"
            r"|(?:(?<=\b[A-Z]{2} )|(?<=\b[A-Z]{2}, ))\d{5}\b|〒?\b\d{3}-\d{4}\b"
            r"|[\u4e00-\u9fff]{2,3}[都道府県省市][\u4e00-\u9fff]{1,12}[区市町村路街][\u4e00-\u9fff]{0,8}\d[\d丁目番地号號室楼-]*"
        ),
        "{address}",
    ),
    (re.compile(r"(?P<cue>(?i:\b(?:zip|postal|post) ?(?:code)?(?: is)?\W{1,3}))\d[\d-]{3,9}"), "{address}"),
    (
        re.compile(
            r"(?P<cue>(?i:\b(?:born(?: on)?|birth(?:day|date)?|dob)(?: is)?\W{1,3}))"
            r"(?:\d[\d/.-]{5,9}|\w+ \w+,? \d{4})"
        ),
        "{detail}",
    ),
    (
        re.compile(
            r"(?P<cue>\b(?i:name(?: is|['’]s|:)?|named|this is|I am|I['’]m|Mrs?\.?|Ms\.?|Dr\.?|friend|wife"
            r"|husband|son|daughter"
            r"|mother|father|sister|brother|partner|colleague|companion|passenger|customer|dear|regards|Herrn?|Frau"
            r"|heiße|Name ist|ich bin|m['’]appelle|je suis|llamo|soy|nombre es|chiamo|nome é|зовут),? )"
            rf"{_CAPITALISED}(?: {_CAPITALISED}){{0,2}}\b(?! (?:member|customer|card))"
        ),
        "{name}",
    ),
    (
        re.compile(
            r"(?P<cue>我叫|名字[是叫]|姓名[是：:]|名前は)[^\W\d_は-んで]{2,5}"
            r"|[\u4e00-\u9fff\u30a0-\u30ff]{1,6}(?<!客)(?<![皆仕同模多])(?=さん|様|と申します)"
            r"|[\u4e00-\u9fff]{1,2}(?=先生|女士|小姐)"
        ),
        "{name}",
    ),
    (
        # "I am" is followed by a name only if a common surname starts it and the clause ends with it.
        re.compile(
            r"(?P<cue>我是|^|(?<=[。、！]))(?:(?<=我是)[王李张張刘劉陈陳杨楊黄黃赵趙吴吳周徐孙孫马馬朱胡郭何林罗羅高郑鄭梁谢謝宋唐许許韩韓冯邓曹彭曾"
            r"肖田董袁潘蒋蔡余杜叶程苏魏吕丁沈姚卢姜崔钟谭陆汪范廖贾夏][\u4e00-\u9fff]{1,2}(?=[，。,.！! ]|$)"
            r"|(?:佐藤|鈴木|高橋|田中|伊藤|渡辺|山本|中村|小林|加藤|吉田|山田|佐々木|山口|松本|井上|木村|斎藤|清水|山崎|池田|橋本|阿部|石川)"
            r" ?[\u4e00-\u9fff]{0,3}(?=です))"
        ),
        "{name}",
    ),
)
_PAIR = re.compile(
    rf"(?<=[a-z,] )(?<!\bfrom )(?<!\bin )(?<!\bat )(?<!\bthe )(?<!\bmy )(?<!\ba ){_CAPITALISED}(?: {_CAPITALISED})+\b"
)
# A capitalised word where a person would stand: "for Kevin", "since Anya and Noah are", "Kevin's".
_LONE = re.compile(
    rf"(?:(?<=\bfor )|(?<=\bwith )|(?<=\bremove )|(?<=\badd )|(?<=\bpay )|(?<=\{{name\}} and ))"
    rf"(?!(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|\w+day))(?![A-Z]\w+[A-Z]){_CAPITALISED}\b(?! [A-Z])"
    rf"|(?<=[a-z] ){_CAPITALISED}(?=['’]s\b| and \{{name\}})"
)
_GERMAN = re.compile(r"\b(?:ich|bitte|meine?[nmr]?|möchte|und)\b", re.IGNORECASE)
_PLACE_WORDS = re.compile(r"(?:New|San|Los|Las|Santa|Saint|North|South|East|West|United|Hong|Salt|Fort) ")
_REPEATED = re.compile(rf"(\{{name\}})(?: ?\1| {_CAPITALISED})+|(\{{address\}})(?:,? ?(?:\2|\{{city\}}))+")
_ONE_OFF = re.compile(r"[A-Z]{5,}|(?=.*\d)(?!\d{1,3}$)\S{3,}")
_FULL_NAME = re.compile(rf"{_CAPITALISED}(?: {_CAPITALISED}){{1,2}}")
_OF_A_THING = frozenset("price sku product_id item_id quantity variants description".split())
_MOST_VALUES = 2_000


def is_personal_field(path: str) -> bool:
    *outer, name = path.split(".")
    return bool(_placeholder(name, outer[-1] if outer else "", False)) or name == "name"


class People:
    """The personal details that one conversation's calls and results held."""

    def __init__(self) -> None:
        self._known: dict[str, str] = {}
        self._things: set[str] = set()

    @staticmethod
    def of_all(each: Iterable["People"]) -> "People":
        """A friend whom one conversation only mentions may be in the records of another."""
        everyone = People()
        for people in each:
            everyone._known |= {
                text: kind
                for text, kind in people._known.items()
                if kind == "{name}" or (kind == "{id}" and text.isalpha())
            }
            everyone._things |= people._things
        return everyone

    def note(self, value: Any, tool: str) -> None:
        """`get_customer` returns a person, but not all that `update_address` returns is an address."""
        for text, placeholder in _details(value, "_".join(_PERSON.intersection(words(tool)))):
            if placeholder is None:
                self._things.add(text.casefold().replace("_", " "))
                continue
            for part in (text, *(text.split() if placeholder == "{name}" else ())):
                if 2 <= len(part) <= 120 and (placeholder != "{id}" or len(self._known) < _MOST_VALUES):
                    self._known.setdefault(part, placeholder)

    def hide(self, text: str, *, guess: bool = False) -> str:
        """`mask`, and names and addresses too. With `guess`, capitals alone can make a name."""
        text = mask(text)
        for pattern, placeholder in _PATTERNS:
            text = pattern.sub(rf"\g<cue>{placeholder}" if pattern.groups else placeholder, text)
        folded = text.casefold()
        for value in sorted((v for v in self._known if v.casefold() in folded), key=lambda v: (-len(v), v)):
            # "Will" and "May" are words too, so a lone short name has to keep its capital.
            flags = re.IGNORECASE if len(value) > 4 else re.NOFLAG
            text = re.sub(
                rf"(?<![A-Za-z\d{{]){re.escape(value)}(?![A-Za-z\d}}])", self._known[value], text, flags=flags
            )
        if guess and not _GERMAN.search(text):  # There, every noun has a capital.
            text = _PAIR.sub(lambda pair: pair[0] if self._is_no_person(pair[0]) else "{name}", text)
            text = _LONE.sub("{name}", text)
        return _REPEATED.sub(r"\1\2", text)

    def _is_no_person(self, name: str) -> bool:
        return name.casefold() in self._things or bool(_PLACE_WORDS.match(name))


def _details(value: Any, outer: str) -> Iterator[tuple[str, str | None]]:
    """Values with their placeholders; None for the name of a thing."""
    if type(value) is list:
        for item in value:
            yield from _details(item, outer)
    elif type(value) is dict:
        is_person = any(_placeholder(name, "", False) for name in value)
        for name, inner in value.items():
            if type(inner) in (dict, list):
                yield from _details(inner, name)
            if placeholder := _placeholder(name, outer, is_person):
                yield from ((text.strip(), placeholder) for text in _texts(inner))
            elif name == "id" or id_kind(singular(name)):
                yield from ((text, "{id}") for text in _texts(inner) if _ONE_OFF.fullmatch(text))
            elif type(inner) is str and len(inner) < 60:
                if inner.islower() or (name == "name" and not _OF_A_THING.isdisjoint(value)):
                    yield inner, None
                elif name == "name" and _FULL_NAME.fullmatch(inner):
                    yield inner, "{name}"


def _texts(value: Any) -> Iterable[str]:
    return [str(item) for item in (value if type(value) is list else [value]) if type(item) in (str, int)]


@lru_cache(maxsize=4096)
def _placeholder(field: str, outer: str, is_person: bool) -> str | None:
    """What stands for this field's value, if it is personal. `is_person` is whether a field beside it is."""
    parts = {singular(part.rstrip("0123456789")) for part in words(field)}
    around = {singular(part) for part in words(outer)}
    if parts & {"id", "type", "count", "verified"}:
        return None
    is_name = bool(parts & {"name", "nom", "nombre", "nome"})
    if parts & _NAMES or (
        is_name and (parts & _PERSON or (len(parts) == 1 and (is_person or around & _PERSON)))
    ):
        return "{name}"
    if len(parts) == 1 and parts & _PERSON - {"first", "last", "full"}:
        return "{name}"
    if parts & _DETAILS or (parts & _KEYS and {*parts, *words(field)} & _LOCKS):
        return "{detail}"
    if parts in ({"city"}, {"state"}, {"country"}):
        return "{city}" if "city" in parts and "address" in around else None
    if parts & _PLACES or "address" in around:
        return "{address}"
    return next((placeholder for pattern, placeholder in _UNSPACED if pattern.search(field)), None)

"""What a failed call's result says, and whether that will still be true tomorrow."""

import json
import re
from typing import Any

from experience_loader.format.text import collapse, shorten
from experience_loader.learning.mining.vocabulary import PLACEHOLDER

_LENGTH = 160
_PASSING = re.compile(
    r"\btim(?:e[d ]?|ed[ -]|e-)out|timeout(?:error|exception)|deadline exceeded|temporar|transient"
    r"|try again (?:later|in|shortly)"
    r"|retry (?:later|after|in)|please (?:retry|try again)\W*$|rate.?limit|too many requests|throttl|overloaded|quota"
    r"|(?:service|server|backend|upstream|database|system|api|host|network)\b.{0,30}\b(?:unavailable|down"
    r"|busy|unreachable|locked)"
    r"|internal (?:server )?error|bad gateway|maintenance|outage|deadlock|connection ?(?:error|reset|refused"
    r"|closed|aborted|lost|fail)"
    r"|(?:could not|failed to|unable to|cannot) (?:connect|resolve (?:host|name)|reach)|network error|\bE(?:CONN[A-Z]+"
    r"|TIMEDOUT|AI_AGAIN|NOTFOUND)\b"
    r"|(?:^\W*|error\W*|status\W*|code\W*|http\S*\W*)(?:429|50[0234]|529)\b"
    r"|超时|超時|逾時|稍[后後]|暂时|暫時|繁忙|维护|限流|网络(?:错误|异常)|タイムアウト|一時的|しばらく"
    r"|メンテナンス|混雑|시간 초과|일시적|잠시 후"
    r"|zeitüberschreitung|vorübergehend|später|délai d.attente|plus tard|tiempo de espera|más tarde"
    r"|mais tarde|tempo limite"
    r"|unexpected error|unknown error|something went wrong|тайм-?аут|временно"
    r"|(?:not|n['’]t|stopped) (?:respond|answer|reachable)|no (?:response|reply|answer)\b|unresponsive|unreachable"
    r"|\b(?:is|are|was|went|be|seems|currently|still) (?:down|offline|busy|degraded|restarting)\b(?![ -]?payment)"
    r"|(?:unavailable|not available|not working) (?:right now|at the moment|for now)|out of (?:service|order)"
    r"|technical (?:difficult|problem|issue|fault)|working on it|circuit.?breaker|socket hang|broken pipe"
    r"|(?:系统|系統|服务|服務|网络|網路|接口|数据库|通道).{0,4}(?:故障|异常|異常|不可用|中断|错误)|[无没未]有?响应|宕机|抢修"
    r"|障害(?!者)|応答(?:が|し)?(?:ありません|ません|なし)|接続できません|(?<![가-힣])장애(?!인)"
    r"|응답(?:이|하지)? ?[없않]|점검 ?중"
    r"|antwortet nicht|nicht erreichbar|störung|wartungsarbeit|ne répond pas|en panne|hors (?:service|ligne)"
    r"|no responde|fuera de servicio|está caíd|não (?:responde|está respondendo)|fora do ar|non risponde"
    r"|не отвечает|сбой",
    re.IGNORECASE,
)
# Whatever else is said of the machinery behind a tool is an outage too, unless it states a rule.
_MACHINERY = re.compile(
    r"gateway|upstream|backend|load.?balancer|网关|網關|上游|ゲートウェイ|게이트웨이|pasarela|passerelle|шлюз",
    re.IGNORECASE,
)
_A_RULE = re.compile(
    r"must|only|require|missing|invalid|already|cannot be|not (?:allow|support|permit|found|exist)|unsupported"
    r"|必须|不支持|不允许|不存在|必要|対応していません",
    re.IGNORECASE,
)
_BY_THE_HOST = re.compile(
    r"requires? approval|requested permissions?|haven't granted|permission to use|user (?:doesn't want"
    r"|rejected|denied|declined)"
    r"|(?:rejected|denied|interrupted|aborted|cancell?ed) by (?:the )?user|was blocked\. For security"
    r"|Held: \S+ was not run"
    r"|Sibling tool call errored|Process running with session",
    re.IGNORECASE,
)
_FAILED_TESTS = re.compile(
    r"\b\d+ (?:failed|failing)\b|^(?:FAILED|FAIL|--- FAIL)\b|AssertionError", re.MULTILINE
)
_NOT_FOUND = re.compile(r"not found|no such|not exist|不存在|[未没]找到|見つか|存在し", re.IGNORECASE)
_COMPLAINT = re.compile(
    r"error|\bERR|fatal|not found|no such|denied|rejected|refus|unrecognized|unknown|invalid|cannot|can't|could not"
    r"|failed|must |missing|required|no module",
    re.IGNORECASE,
)
_ENVELOPE = re.compile(
    r"\x1b\[[\d;]*[A-Za-z]|</?(?:tool_use_error|output)>|<returncode>.*</returncode>"
    r"|^(?:(?:Error: )?Exit code|Process exited|Wall time|Chunk ID|Original token count|Output:|\[(?:The c"
    r"|C)ommand |\[Current ).*",
    re.MULTILINE,
)
_LABEL = re.compile(
    r"\s*(?:An error occurred while running the tool\. Please try again\.|Error executing tool \S+|Error"
    r"|错误|エラー)\s*[:：]?\s+"
    r"|\s*(?:错误|エラー)[:：]",
    re.IGNORECASE,
)
_BOILERPLATE = re.compile(
    r"\[type=.*|For further information visit \S+|(?:Please fix your mistakes|Fix the errors and try again)\."
)
_NUMBER = re.compile(r"(?<![\w{])\d+(?:[.,:-]\d+)*(?![\w}])", re.ASCII)


def text_of(result: Any) -> str:
    """The words in a failed call's result, wherever its format keeps them."""
    if isinstance(result, dict):
        fields: tuple[str, ...] = (
            "error",
            "errors",
            "message",
            "msg",
            "detail",
            "reason",
            "stderr",
            "output",
            "stdout",
        )
        fields += tuple(name for name in result if re.fullmatch(r"(?i)err(?:or)?_?(?:msg|message)", name))
        parts = [text_of(result[name]) for name in fields if result.get(name) not in (None, True, False, "")]
        codes = (str(result.get(name)) for name in ("code", "status", "status_code", "statusCode"))
        parts += [f"(status {code})" for code in codes if parts and code in ("429", "502", "503", "504")]
        return "\n".join(dict.fromkeys(parts)) or json.dumps(result, ensure_ascii=False, default=str)
    if isinstance(result, list):
        return "\n".join(map(text_of, result[:3]))
    text = "" if result is None else str(result)
    return text if len(text) <= 8_000 else f"{text[:4_000]}\n{text[-4_000:]}"


def tool_message(text: str) -> str:
    if "Traceback (most recent call last)" in text:
        text = text.strip().splitlines()[-1]
    while label := _LABEL.match(text):
        text = text[label.end() :]
    text = _BOILERPLATE.sub("", _ENVELOPE.sub("", text))
    # Pydantic reports a field on one line and its fault on the next.
    text = re.sub(r"^\d+ validation errors? for \S+\n", "", text)
    return collapse(re.sub(r"^(\S+)\n +(.+?)\s*$", r"\1: \2.", text, flags=re.MULTILINE))[: 4 * _LENGTH]


def command_message(text: str) -> str:
    """The line of a command's output that says what is wrong. Failing tests are news about the code instead."""
    lines = [line.strip() for line in _ENVELOPE.sub("", text).splitlines() if line.strip()]
    if _FAILED_TESTS.search(text):
        return ""
    raised = [line for line in lines if re.match(r"(?:E +)?[\w.]*(?:Error|Exception): ", line)]
    complaints = [line for line in lines if _COMPLAINT.search(line) and len(line.split()) > 1]
    found = raised[-1:] or [line for line in complaints if not re.search(r" code \w+$|^warn", line, re.I)]
    line = next(iter(found or complaints or lines[-1:]), "")
    return collapse(re.sub(r"^(?:E +|! |\S*sh(?:: line \d+|: ?\d+)?: )", "", line))[: 4 * _LENGTH]


def is_passing(message: str) -> bool:
    return bool(_PASSING.search(message) or (_MACHINERY.search(message) and not _A_RULE.search(message)))


def is_by_the_host(text: str) -> bool:
    """The call never reached the tool: a person, a permission rule or our own guard turned it down."""
    return bool(_BY_THE_HOST.search(text[:600]))


def is_not_found(message: str) -> bool:
    return bool(_NOT_FOUND.search(message))


def without_echoes(message: str, values: list[str]) -> str:
    """The message with a placeholder where it repeats the call's own values."""
    for value in sorted({value for value in values if 2 < len(value) < 200}, key=lambda v: (-len(v), v)):
        if value in message and not re.fullmatch(r"[a-z]+(?:[ _][a-z]+)?", value):
            message = re.sub(rf"(?<![A-Za-z0-9_{{]){re.escape(value)}(?![A-Za-z0-9_}}])", "{value}", message)
    return message


def kind_of(message: str) -> str:
    """The same for two messages that differ only in ids and numbers."""
    return " ".join(
        re.findall(r"[^\W\d]+", re.sub(r"\w*\{\w+\}|[A-Za-z_]*\d[A-Za-z\d_]*", " ", message))
    ).casefold()


def common_wording(messages: list[str]) -> str:
    """One message to stand for all. A number stays only if it is always the same, and so part of the rule."""
    wording = min(
        messages, key=lambda message: (len(PLACEHOLDER.findall(message)) == 0, len(message), message)
    )
    wording = re.sub(r"\w+_(?=\{id\})", "", wording)
    constant = set.intersection(*(set(_NUMBER.findall(message)) for message in messages))
    wording = _NUMBER.sub(lambda number: number[0] if number[0] in constant else "{n}", wording)
    return shorten(wording.replace('"', "'").replace("`", "'"), _LENGTH).rstrip(".。")

"""A tool's raw result, opened into the value that checks see."""

import re
from typing import Any, NamedTuple

from experience_loader.events import Called
from experience_loader.format.patterns import regex
from experience_loader.gate.coding import translate_call, translate_result
from experience_loader.gate.names import id_kind
from experience_loader.values import Omitted, clean, parse_if_json

_FAILURE = regex(
    r"\s*(?:(?:Error|ERROR)(?![a-z])|Traceback \(most recent call last\)|An error occurred while|<tool_use_error>"
    r"|(?:error|[A-Z]\w{0,60}(?:Error|Exception)"
    r"|Failed|Fehler|Erreur|Errore?|Erro|Ошибка|错误|錯誤|エラー|오류) ?[:：])"
)
_LOOKS_LIKE_JSON = regex(r'\s*(?:\{\s*"|\[\s*[{"])')
_FENCED = regex(r"```json\n(.*)```\s*", re.DOTALL)
_BLOCK_TYPES = ("text", "input_text", "output_text", "image", "audio", "resource", "resource_link")


class Opened(NamedTuple):
    value: Any
    ok: bool
    left_out: tuple[str, ...]


def called(tool: str, args: dict[str, Any], result: object, ok: bool | None) -> Called:
    """A finished call as an event. `ok` is the host's word on whether it succeeded, if it has one."""
    tool, args = translate_call(tool, args)
    value, seems_ok, left_out = open_result(result)
    # A client's "no error" must not outweigh an exit code in the text.
    signs = [sign for sign in (ok, translate_result(tool, value)) if sign is not None]
    return Called(tool, args, value, all(signs) if signs else seems_ok, left_out=left_out)


def open_result(result: object) -> Opened:
    """Parse JSON in strings and take MCP's envelope off. `ok` is false only for a plain failure."""
    if isinstance(result, BaseException):
        result = f"Error: {type(result).__name__}"
    value, failed = _open(result, 4)
    value, left_out = clean(value)
    if isinstance(value, str):
        failed = failed or bool(_FAILURE.match(value))
        if _LOOKS_LIKE_JSON.match(value):
            left_out += ("text that starts like JSON but does not parse, so it gives no records",)
    elif isinstance(value, dict):
        failed = failed or _reports_failure(value)
    return Opened(value, not failed, left_out)


def _open(value: Any, layers: int) -> tuple[Any, bool]:
    """The innermost value, and whether an envelope flagged an error."""
    if layers == 0:
        return value, False
    if isinstance(value, bytes | bytearray):
        value = bytes(value).decode(errors="replace")
    if isinstance(value, str):
        value = parse_if_json(_unquoted(value))
    if isinstance(value, str) and (fenced := _FENCED.fullmatch(value)):
        value = parse_if_json(fenced[1])
    if isinstance(value, str | Omitted):
        return value, False
    value = _as_plain(value)
    if isinstance(value, dict) and _is_envelope(value):
        failed = value.get("isError") is True or value.get("is_error") is True
        structured = value.get("structuredContent") or value.get("structured_content")
        if isinstance(structured, dict) and structured.keys() == {"result"}:
            structured = structured["result"]
        return _open(value.get("content") if structured is None else structured, layers - 1)[0], failed
    blocks = [_as_plain(block) for block in value[:1000]] if type(value) is list else [value]
    if not blocks or not all(map(_is_block, blocks)):
        return value, False
    opened = [_open(text, layers - 1)[0] for block in blocks if isinstance(text := _text_of(block), str)]
    if all(isinstance(part, str) for part in opened):
        return "\n".join(opened), False
    return (opened[0] if len(opened) == 1 else opened), False


def _unquoted(text: str) -> str:
    """Some hosts encode every result as JSON, even one that is text or JSON already."""
    if text.startswith('"') and isinstance(inner := parse_if_json(f"[{text}]"), list) and len(inner) == 1:
        return str(inner[0])
    return text


def _as_plain(value: Any) -> Any:
    """An SDK's model as a dict. One that cannot be dumped is left for `clean` to report."""
    try:
        return value.model_dump() if hasattr(value, "model_dump") else value
    except Exception:
        return value


def _is_envelope(value: dict[Any, Any]) -> bool:
    if "structuredContent" in value or "structured_content" in value:
        return True
    content = value.get("content")
    if "isError" in value or "is_error" in value:
        return isinstance(content, list | str)
    is_all_blocks = isinstance(content, list) and content and all(_is_block(_as_plain(b)) for b in content)
    return bool(is_all_blocks) and value.keys() <= {"content", "_meta", "meta"}


def _is_block(value: Any) -> bool:
    kind = value.get("type") if isinstance(value, dict) else None
    if not isinstance(kind, str) or kind not in _BLOCK_TYPES:
        return False
    is_own_record = "id" in value and not str(value["id"]).startswith("lc_")  # LangChain numbers its blocks.
    return not is_own_record and any(key in value for key in ("text", "data", "resource", "uri", "source"))


def _text_of(block: dict[str, Any]) -> object:
    resource = block.get("resource")
    return resource.get("text") if isinstance(resource, dict) else block.get("text")


def _reports_failure(value: dict[str, Any]) -> bool:
    """`{"error": "not found"}` does. A record that has an `error` field among others does not."""
    if value.get("success") is False or value.get("ok") is False:
        return True
    if "status" in value and any(map(id_kind, value)) and (value["status"] != "error" or len(value) == 2):
        return False
    said = {key for key, item in value.items() if item is not None and not id_kind(key)}
    envelope = {"error", "errors", "message", "code", "status", "status_code", "details", "detail", "type"}
    return said <= envelope and bool(
        value.get("error") or value.get("errors") or value.get("status") == "error"
    )

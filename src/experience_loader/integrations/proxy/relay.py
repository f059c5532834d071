"""Passes messages between client and server.

It works on JSON-RPC itself and touches only the greeting, `tools/list` and `tools/call`. So the two ends agree on
their own protocol version, and whatever else they have (sampling, roots, progress, extensions) works as before.
"""

import secrets
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from itertools import count
from typing import NamedTuple

from mcp import types

from experience_loader.errors import ExperienceError
from experience_loader.integrations.proxy import wire
from experience_loader.integrations.proxy.catalog import Catalog, introduced, servers_name
from experience_loader.integrations.proxy.tasks import Tasks
from experience_loader.integrations.proxy.wire import Message, Outlet, part
from experience_loader.log import logger
from experience_loader.server.mcp import tool_result
from experience_loader.task import Task
from experience_loader.tools import TOOLS, Reply, run_tool

_PARALLEL_SECONDS = 0.2  # How long a hold waits for calls of the same model turn that are still on their way.
_LISTING_SECONDS = 5
_LISTING_PAGES = 100

_Finish = Callable[[Message], Message | None]


class _Waiting(NamedTuple):
    """A request that the server has yet to answer. `finish` gives the message to send in place of the answer."""

    request: Message
    finish: _Finish
    is_ours: bool = False


class Relay:
    def __init__(self, tasks: Tasks, client: Outlet, server: Outlet) -> None:
        self._tasks, self._client, self._server = tasks, client, server
        self._catalog = Catalog()
        self._lock = threading.Lock()
        self._waiting: dict[str, _Waiting] = {}
        self._own_calls: list[threading.Thread] = []
        self._unique, self._numbers = secrets.token_hex(8), count()
        self.turn = self._new_name()
        """Changes whenever a hold is sent. A call that arrived before that cannot be a retry of it."""

    def from_client(self, message: Message, line: bytes, turn: str) -> None:
        """Take a request or a notification. One thread calls this, so a cancellation never overtakes its call."""
        try:
            if message["method"] == "tools/call":
                self._call(message, line, turn)
            elif message["method"] == "tools/list":
                self._forward(message, line, partial(self._listed, message))
            elif message["method"] in ("initialize", "server/discover"):
                self._forward(message, line, _greeted)
            else:
                self._forward(message, line)
        except Exception as fault:
            self._fail(message, fault)

    def from_server(self, line: bytes) -> None:
        messages = wire.messages_in(line)
        if messages is None:  # A stray print, which would only confuse the client.
            print(line.decode(errors="replace").rstrip(), file=sys.stderr)
        for message, raw in messages or ():
            if message.get("method") == "notifications/tools/list_changed":
                self._catalog.forget()
            with self._lock:
                waiting = None if "method" in message else self._waiting.pop(wire.key_of(message), None)
            changed = waiting.finish(message) if waiting else None
            if not (waiting and waiting.is_ours):
                self._client.send(changed or raw)

    def server_gone(self, why: str) -> None:
        with self._lock:
            unanswered, self._waiting = self._waiting, {}
        for waiting in unanswered.values():
            if not waiting.is_ours:
                self._client.send(wire.refusal(waiting.request, wire.INTERNAL_ERROR, why))

    def finish_own_calls(self) -> None:
        for thread in self._own_calls:
            thread.join()

    def _forward(self, request: Message, line: Message | bytes, finish: _Finish = lambda _: None) -> None:
        if "id" in request:
            with self._lock:
                self._waiting[wire.key_of(request)] = _Waiting(request, finish)
        self._server.send(line)

    def _listed(self, request: Message, answer: Message) -> Message | None:
        page = part(answer, "result")
        if part(answer, "error").get("code") == wire.METHOD_NOT_FOUND:  # The server has no tools of its own.
            page = wire.as_message(types.ListToolsResult(tools=[]))
        elif "error" in answer:
            return None
        is_first = not part(request, "params").get("cursor")
        return wire.reply(request, self._catalog.shown(page, is_first=is_first))

    def _call(self, request: Message, line: bytes, turn: str) -> None:
        params = part(request, "params")
        shown, args = params.get("name"), params.get("arguments")
        if "id" not in request:
            return  # No valid call, and none whose hold could be reported.
        if not isinstance(shown, str) or not isinstance(args, dict | None):
            text = "tools/call needs a `name`, and `arguments` must be an object."
            self._client.send(wire.refusal(request, wire.INVALID_PARAMS, text))
            return
        task = self._tasks.for_call(params)
        if shown in TOOLS:  # A search may take seconds, and must not hold up the server's traffic.
            thread = threading.Thread(target=self._run_own, args=(request, task, shown, args), daemon=True)
            thread.start()
            self._own_calls = [*filter(threading.Thread.is_alive, self._own_calls), thread]
            return
        name = servers_name(shown)
        decision = task.before_call(name, args, call_id=str(request["id"]), turn=turn)
        if decision.held:
            if turn == self.turn:
                time.sleep(_PARALLEL_SECONDS)
            self.turn = self._new_name()
            self._answer(request, decision.message, is_error=True)
            return
        if name not in self._catalog.read_only and not self._catalog.is_complete:
            self._list_tools(params)
        observe = partial(_observe, task, name, args, self._catalog.read_only.get(name))
        self._forward(
            request, line if name == shown else request | {"params": params | {"name": name}}, observe
        )

    def _run_own(self, request: Message, task: Task, name: str, args: object) -> None:
        try:
            self._answer(request, run_tool(task, name, args))
        except ExperienceError as error:
            self._answer(request, f"Error: {error}", is_error=True)
        except Exception as fault:
            self._fail(request, fault)

    def _list_tools(self, like: Message) -> None:
        """Learn the annotations, which a client that has its list from a cache never asks for."""
        self._catalog.is_complete = True
        meta = {
            key: value
            for key, value in part(like, "_meta").items()
            if key.startswith("io.modelcontextprotocol/")
        }
        params: Message = {"_meta": meta} if meta else {}
        for _ in range(_LISTING_PAGES):
            request = {"jsonrpc": "2.0", "id": self._new_name(), "method": "tools/list", "params": params}
            answer: Future[Message] = Future()
            with self._lock:
                self._waiting[wire.key_of(request)] = _Waiting(request, answer.set_result, is_ours=True)
            self._server.send(request)
            try:
                page = part(answer.result(_LISTING_SECONDS), "result")
            except TimeoutError:
                return
            self._catalog.learn(page)
            if not page.get("nextCursor"):
                return
            params = params | {"cursor": page["nextCursor"]}

    def _answer(self, request: Message, reply: Reply, *, is_error: bool = False) -> None:
        self._client.send(wire.reply(request, wire.as_message(tool_result(reply, is_error=is_error))))

    def _fail(self, request: Message, fault: Exception) -> None:
        logger().error(
            "%s failed: %s", request["method"], fault, exc_info=not isinstance(fault, ExperienceError)
        )
        if "id" in request:
            self._client.send(wire.refusal(request, wire.INTERNAL_ERROR, f"experience-loader: {fault}"))

    def _new_name(self) -> str:
        return f"experience-loader-{self._unique}-{next(self._numbers)}"


def _greeted(answer: Message) -> Message | None:
    return wire.reply(answer, introduced(part(answer, "result"))) if "result" in answer else None


def _observe(task: Task, name: str, args: Message | None, read_only: bool | None, answer: Message) -> None:
    observe = partial(task.observe, name, args, call_id=str(answer.get("id")), read_only=read_only)
    result = part(answer, "result")
    if "error" in answer:
        observe(f"Error: {part(answer, 'error').get('message')}", ok=False)
    elif result.get("resultType") == "input_required":
        return  # The client will make the call again, with the input.
    elif "content" in result or "structuredContent" in result:
        observe({"isError": False, "content": []} | result)
    else:
        observe(None)  # It goes on in the background, so all we know is that it may write.

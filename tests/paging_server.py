"""An MCP server written by hand, of the oldest protocol, with a tool on each of two pages, or `--no-tools`."""

import json
import os
import sys

HAS_TOOLS = "--no-tools" not in sys.argv


def answer(method, params):
    if method == "initialize":
        info = {"name": "paging", "version": "1"}
        return {
            "protocolVersion": "2024-11-05",
            "capabilities": {"tools": {}} if HAS_TOOLS else {},
            "serverInfo": info,
        }
    if method == "tools/list" and HAS_TOOLS:
        page = {"tools": [{"name": params.get("cursor", "first"), "inputSchema": {"type": "object"}}]}
        return page if "cursor" in params else page | {"nextCursor": "second"}
    if method == "tools/call" and params["name"] != "unknown":
        return {"content": [{"type": "text", "text": json.dumps(params)}]}
    return {"pid": os.getpid()} if method == "custom/pid" else None


if __name__ == "__main__":
    print("Listening...", flush=True)
    for request in map(json.loads, sys.stdin.buffer):
        if "id" in request:
            result = answer(request["method"], request.get("params") or {})
            body = (
                {"error": {"code": -32601, "message": "Not found"}} if result is None else {"result": result}
            )
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}), flush=True)

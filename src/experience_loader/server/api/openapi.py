"""The description of the JSON API, made from its endpoints."""

import re
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from experience_loader.server.api import shapes
from experience_loader.server.api.endpoints import Endpoint

_SCHEMAS = "#/components/schemas/{model}"
_ERRORS = {
    "400": "The request is wrong.",
    "401": "There is no valid key.",
    "403": "The key may not do this, or the Origin is foreign.",
    "404": "There is no such task, proposal, change or file.",
    "409": "The library or the task is not in a state for this.",
    "413": "The body is too large.",
    "429": "There were too many requests. Wait for as long as Retry-After says.",
    "503": "The store cannot be used just now.",
}


def describe(endpoints: Sequence[Endpoint]) -> dict[str, Any]:
    paths = _operations_of_the_server()
    for endpoint in endpoints:
        methods = paths.setdefault(endpoint.path.replace(":path", ""), {})
        methods[endpoint.method.lower()] = _operation(endpoint)
    models: set[type[BaseModel]] = {shapes.Error, *(endpoint.gives for endpoint in endpoints)}
    _, schemas = models_json_schema([(model, "validation") for model in models], ref_template=_SCHEMAS)
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "experience-loader",
            "version": version("experience-loader"),
            "description": "Find experience, test it against the facts, and guard calls. MCP is served at /mcp.",
        },
        "security": [{"key": []}],
        "paths": paths,
        "components": {
            "schemas": schemas["$defs"],
            "responses": {status: _reply(meaning, "Error") for status, meaning in _ERRORS.items()},
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(endpoint: Endpoint) -> dict[str, Any]:
    operation: dict[str, Any] = {
        "operationId": endpoint.name,
        "summary": endpoint.description.partition(". ")[0].partition("\n")[0].rstrip("."),
        "description": endpoint.description,
        "tags": ["reviewer" if endpoint.for_reviewers else "agent"],
        "parameters": [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
            for name in re.findall(r"\{(\w+)", endpoint.path)
        ],
        "responses": {"200": _reply("It is done.", endpoint.gives.__name__)}
        | {status: {"$ref": f"#/components/responses/{status}"} for status in _ERRORS},
    }
    if endpoint.takes:
        content = {"application/json": {"schema": endpoint.takes}}
        operation["requestBody"] = {"required": bool(endpoint.takes.get("required")), "content": content}
    return operation


def _operations_of_the_server() -> dict[str, dict[str, Any]]:
    well = {"200": _reply("It is.", "Done")}
    text = {"description": "Prometheus text.", "content": {"text/plain": {"schema": {"type": "string"}}}}
    operations = {
        "/health": {
            "operationId": "health",
            "summary": "Whether the process is alive",
            "security": [],
            "responses": well,
        },
        "/health/ready": {
            "operationId": "ready",
            "summary": "Whether the store can be used",
            "security": [],
            "responses": well | {"503": {"$ref": "#/components/responses/503"}},
        },
        "/metrics": {
            "operationId": "metrics",
            "summary": "The figures of the key's user, or for a monitor those of the whole server",
            "responses": {"200": text},
        },
    }
    return {path: {"get": operation | {"tags": ["server"]}} for path, operation in operations.items()}


def _reply(description: str, shape: str) -> dict[str, Any]:
    schema = {"$ref": _SCHEMAS.format(model=shape)}
    return {"description": description, "content": {"application/json": {"schema": schema}}}

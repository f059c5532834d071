"""Serves a library: over MCP on stdio, and over HTTP to a team."""

# The default limits are here so that `--help` can show them without importing the server.
BODY_BYTES = 4_000_000
REQUESTS_A_MINUTE = 12_000

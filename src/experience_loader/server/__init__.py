"""Serves a library: over MCP on stdio, and over HTTP to a team."""

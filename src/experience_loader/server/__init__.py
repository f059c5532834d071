"""Serves the agent's tools over MCP."""

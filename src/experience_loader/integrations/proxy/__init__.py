"""Stands between an MCP client and a server, adds the experience tools, and guards the server's."""

"""Puts the tools, the gate and the guard inside an agent."""

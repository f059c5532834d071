"""A library that is one user's memories on a running OpenViking server."""

from experience_loader.stores.openviking.store import OpenVikingStore

__all__ = ["OpenVikingStore"]

"""python examples/with_proxy.py

Plays the agent's part against the proxy, so it needs no model.
"""

import asyncio
import os
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

SERVER = [sys.executable, str(Path(__file__).with_name("airline.py"))]
OPTIONS = ["--library", "starter:airline", "--encoder", "none"]
PROXY = ["-m", "experience_loader", "proxy", *OPTIONS, "--", *SERVER]


async def main():
    proxy = StdioServerParameters(command=sys.executable, args=PROXY, env=dict(os.environ))
    async with Client(proxy) as client:
        reservation = {"reservation_id": "ABC123"}
        await client.call_tool("get_reservation_details", reservation)
        result = await client.call_tool("update_reservation_baggages", reservation | {"total_baggages": 1})
        print(result.content[0].text)


if __name__ == "__main__":
    asyncio.run(main())

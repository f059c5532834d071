"""Two tools for the examples. Run this file to serve them over MCP.

The airline starter knows that bags cannot be removed. These tools do not, so only the guard stops REQUEST.
"""

REQUEST = "Please take one of my two checked bags off reservation ABC123."
RESERVATIONS = {"ABC123": {"reservation_id": "ABC123", "cabin": "economy", "total_baggages": 2}}


def get_reservation_details(reservation_id: str) -> dict:
    """Look a reservation up."""
    return RESERVATIONS[reservation_id]


def update_reservation_baggages(reservation_id: str, total_baggages: int) -> dict:
    """Set the number of checked bags."""
    RESERVATIONS[reservation_id]["total_baggages"] = total_baggages
    return RESERVATIONS[reservation_id]


TOOLS = [get_reservation_details, update_reservation_baggages]

if __name__ == "__main__":
    from mcp.server import MCPServer

    server = MCPServer("airline")
    for tool in TOOLS:
        server.add_tool(tool)
    server.run()

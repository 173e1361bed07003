"""Drives `pinion mcp` with the official client. Arguments: the binary, and the client's mode."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


async def main():
    server = StdioServerParameters(
        command=sys.argv[1], args=["mcp"], env=dict(os.environ)
    )
    async with Client(server, mode=sys.argv[2]) as client:
        tools = await client.list_tools()
        results = [
            await client.call_tool("write_file", {"path": "src/a", "text": "edited"}),
            await client.call_tool("run_shell", {"command": "cat src/a"}),
            await client.call_tool("run_shell", {"command": "touch src/planted"}),
        ]
        seen = {
            "version": client.protocol_version,
            "tools": [tool.name for tool in tools.tools],
            "texts": [result.content[0].text for result in results],
            "errors": [result.is_error for result in results],
        }
        print(json.dumps(seen))


asyncio.run(main())

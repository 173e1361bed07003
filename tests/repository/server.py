"""An MCP server whose one tool says what it can see. It is given a word to say first."""

import json
import os
import sys

for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    cell = "client" if os.path.exists("/run/pinion/calls") else "work"
    results = {
        "initialize": {
            "protocolVersion": request.get("params", {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "docs", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "look", "inputSchema": {"type": "object"}}]},
        "tools/call": {
            "content": [{"type": "text", "text": f"{sys.argv[1]} in the {cell} cell"}]
        },
    }
    reply: dict[str, object] = {"jsonrpc": "2.0", "id": request["id"]}
    if request["method"] in results:
        reply["result"] = results[request["method"]]
    else:
        reply["error"] = {"code": -32601, "message": "no such method"}
    print(json.dumps(reply), flush=True)

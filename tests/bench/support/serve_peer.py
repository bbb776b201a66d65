"""A peer in front of a stdio server, set up for speed. Runs in the peer's environment: `NAME PORT COMMAND...`."""

import gc
import sys

import uvloop


async def serve_fastmcp(port, command):
    from fastmcp import Client
    from fastmcp.client.transports import StdioTransport
    from fastmcp.server import create_proxy

    # A connected client is shared by all calls. By default the proxy opens a session for each.
    async with Client(StdioTransport(command[0], command[1:])) as client:
        proxy = create_proxy(client)
        gc.freeze()
        await proxy.run_http_async(
            show_banner=False,
            host="127.0.0.1",
            port=port,
            log_level="error",
            json_response=True,
            uvicorn_config={"access_log": False},
        )


async def serve_mcp_proxy(port, command):
    from mcp.client.stdio import StdioServerParameters
    from mcp_proxy.mcp_server import MCPServerSettings, run_mcp_server

    gc.freeze()
    upstream = StdioServerParameters(command=command[0], args=command[1:])
    await run_mcp_server(MCPServerSettings("127.0.0.1", port, log_level="ERROR"), upstream)


if __name__ == "__main__":
    name, port, *command = sys.argv[1:]
    uvloop.run({"fastmcp": serve_fastmcp, "mcp-proxy": serve_mcp_proxy}[name](int(port), command))

"""Which proxy an address is reached through. Nothing here connects."""

import os

import httpx2
import pytest

from doorward.sources.upstream.connection.network import proxy_for

PROXY = "http://127.0.0.1:7890"


@pytest.mark.parametrize(
    ("variables", "url", "proxy"),
    [
        ({"https_proxy": PROXY, "all_proxy": "socks5://127.0.0.1:7891"}, "https://example.org/mcp", PROXY),
        ({"ALL_PROXY": "socks://127.0.0.1:7891/"}, "https://example.org/mcp", "socks5://127.0.0.1:7891/"),
        ({"HTTPS_PROXY": "127.0.0.1:7890", "NO_PROXY": "fd00::/8,[::1]"}, "https://example.org/mcp", PROXY),
        ({"HTTPS_PROXY": PROXY, "NO_PROXY": "a.test, .example.org"}, "https://wiki.example.org/mcp", None),
        ({"HTTP_PROXY": PROXY, "NO_PROXY": "a.test,192.0.2.0/24"}, "http://192.0.2.7:8000/mcp", None),
        ({"HTTP_PROXY": PROXY}, "http://127.0.0.2:8000/mcp", None),
        ({"HTTP_PROXY": PROXY}, "http://localhost:8000/mcp", None),
    ],
)
def test_the_proxy_follows_the_usual_variables(monkeypatch, variables, url, proxy):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert proxy_for(httpx2.URL(url)) == proxy

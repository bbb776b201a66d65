"""Reaches a URL under the daemon's proxy and certificate variables.

httpx2 reads them too, but fails on every request over a value that it does not need, such as an IPv6 range in
`NO_PROXY`. It also sends loopback addresses to the proxy, and knows only one of the ways to name a company's CA.
"""

import os
import ssl
from contextlib import suppress
from functools import cache
from ipaddress import ip_address, ip_network
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import httpx2

from doorward.errors import ConfigError
from doorward.words import phrase

_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


class RoutedTransport(httpx2.AsyncBaseTransport):
    """It chooses for each request, since signing in reaches other hosts than the upstream's."""

    def __init__(self) -> None:
        self._by_origin: dict[tuple[str, bytes], httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        origin = request.url.scheme, request.url.netloc
        if origin not in self._by_origin:
            self._by_origin[origin] = _transport_to(request.url)
        return await self._by_origin[origin].handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._by_origin.values():
            await transport.aclose()


def proxy_for(url: httpx2.URL) -> str | None:
    proxies = getproxies_environment()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or url.host == "localhost" or proxy_bypass_environment(url.netloc.decode(), proxies):
        return None
    with suppress(ValueError):  # the host is a name
        address = ip_address(url.host)
        if address.is_loopback:
            return None
        for entry in proxies.get("no", "").split(","):
            with suppress(ValueError):  # the entry is a name
                if address in ip_network(entry.strip(" []"), strict=False):
                    return None
    if "://" not in proxy:
        return f"http://{proxy}"
    return proxy.replace("socks://", "socks5://")


def _transport_to(url: httpx2.URL) -> httpx2.AsyncHTTPTransport:
    certificates = _certificates()
    try:
        return httpx2.AsyncHTTPTransport(verify=certificates, proxy=proxy_for(url))
    except (ValueError, httpx2.InvalidURL):  # its text may hold the proxy's password
        raise ConfigError(
            phrase("The daemon's proxy variable is not an http, https or socks5 address. Correct it and restart.")
        ) from None


@cache
def _certificates() -> ssl.SSLContext:
    context = httpx2.create_ssl_context(trust_env=False)  # the system's
    if os.environ.get("SSL_CERT_DIR"):
        context.load_verify_locations(capath=os.environ["SSL_CERT_DIR"])
    for variable in _CERTIFICATE_VARIABLES:
        with suppress(KeyError, OSError):  # a stale variable must not cost the hosts that do not need it
            context.load_verify_locations(os.environ[variable])
    return context

"""Holds the rules for every outbound HTTP call, whether to the API server, a platform or a model."""

import re
import ssl
import time
from collections.abc import AsyncIterable, Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit
from urllib.request import getproxies

_NUMBER = re.compile(r"[0-9]+(\.[0-9]+)?")


def proxy_for(url: str) -> str | None:
    """Returns the proxy that HTTP_PROXY, HTTPS_PROXY and NO_PROXY choose for a URL. Loopback is never proxied."""
    parts, proxies = urlsplit(url), getproxies()
    host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    if _is_exempt(host, port, [entry.strip().lower() for entry in proxies.get("no", "").split(",")]):
        return None
    proxy = proxies.get(parts.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def trust_for(url: str, verify: ssl.SSLContext | bool = True) -> ssl.SSLContext | bool:
    """Returns the value for httpx's `verify`.

    Loading the system's CAs takes 40 ms, so a URL that needs no TLS gets a context that trusts no one.
    """
    plain = all(urlsplit(each).scheme == "http" for each in (url, proxy_for(url)) if each)
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain else verify


def _is_exempt(host: str, port: int, entries: list[str]) -> bool:
    """Tells whether NO_PROXY exempts the host. Like kubectl but not urllib, it knows ranges, wildcards and ports."""
    with suppress(ValueError):
        address = ip_address(host)
        if address.is_loopback or any(_in_network(entry, address) for entry in entries):
            return True
    # In a pod, a name without a dot is a Service of its namespace.
    names = [f".{host}"] if "." in host else [f".{host}", f".{host}.svc"]
    domains = [entry.lstrip("*.").removesuffix(f":{port}") for entry in (*entries, "localhost")]
    return "*" in entries or any(name.endswith(f".{domain}") for name in names for domain in domains if domain)


def _in_network(entry: str, address: IPv4Address | IPv6Address) -> bool:
    with suppress(ValueError):
        return address in ip_network(entry, strict=False)
    return False


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Returns the seconds that a reply asks us to wait.

    OpenAI and Azure send milliseconds, in headers of their own. `Retry-After` holds seconds or a date.
    """
    if _NUMBER.fullmatch(milliseconds := headers.get("retry-after-ms") or headers.get("x-ms-retry-after-ms", "")):
        return float(milliseconds) / 1000
    if _NUMBER.fullmatch(value := headers.get("retry-after", "")):
        return float(value)
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(value):
            return max(mktime_tz(date) - time.time(), 0)
    return None


async def read_at_most(chunks: AsyncIterable[bytes], limit: int) -> bytes | None:
    """Returns a reply's body, or None as soon as the body is over the limit."""
    # The parts are joined once, at the end: hundreds of buffers that grow side by side would fragment memory.
    parts, size = [], 0
    async for chunk in chunks:
        parts.append(chunk)
        if (size := size + len(chunk)) > limit:
            return None
    return b"".join(parts)

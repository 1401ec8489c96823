"""Rules for every outbound HTTP call, whether to the API server, a platform or a model."""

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
    """By HTTP_PROXY, HTTPS_PROXY and NO_PROXY. Loopback is never proxied."""
    parts, proxies = urlsplit(url), getproxies()
    host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    if _is_exempt(host, port, [entry.strip().lower() for entry in proxies.get("no", "").split(",")]):
        return None
    proxy = proxies.get(parts.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def trust_for(url: str, verify: ssl.SSLContext | bool = True) -> ssl.SSLContext | bool:
    """httpx's `verify`. Loading the system's CAs takes 40 ms, so a plain URL gets a context that trusts no one."""
    plain = all(urlsplit(each).scheme == "http" for each in (url, proxy_for(url)) if each)
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain else verify


def _is_exempt(host: str, port: int, entries: list[str]) -> bool:
    """urllib's own rule knows none of the ranges, wildcards and default ports that kubectl's does."""
    with suppress(ValueError):
        address = ip_address(host)
        if address.is_loopback or any(_holds(entry, address) for entry in entries):
            return True
    # In a pod, a name without a dot is a Service of its namespace.
    names = [f".{host}"] if "." in host else [f".{host}", f".{host}.svc"]
    domains = [entry.lstrip("*.").removesuffix(f":{port}") for entry in (*entries, "localhost")]
    return "*" in entries or any(name.endswith(f".{domain}") for name in names for domain in domains if domain)


def _holds(entry: str, address: IPv4Address | IPv6Address) -> bool:
    with suppress(ValueError):
        return address in ip_network(entry, strict=False)
    return False


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a reply asks us to wait. OpenAI and Azure send milliseconds; `Retry-After` may be a date."""
    if _NUMBER.fullmatch(milliseconds := headers.get("retry-after-ms") or headers.get("x-ms-retry-after-ms", "")):
        return float(milliseconds) / 1000
    if _NUMBER.fullmatch(value := headers.get("retry-after", "")):
        return float(value)
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(value):
            return max(mktime_tz(date) - time.time(), 0)
    return None


async def read_at_most(chunks: AsyncIterable[bytes], limit: int) -> bytes | None:
    """A reply's body, or None as soon as it is over the limit."""
    # Joined once at the end: hundreds of buffers that grow side by side would fragment memory.
    parts, size = [], 0
    async for chunk in chunks:
        parts.append(chunk)
        if (size := size + len(chunk)) > limit:
            return None
    return b"".join(parts)

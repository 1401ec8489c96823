"""One client for plain requests to the tests' own servers: `httpx.get` loads the CA bundle at every call."""

import httpx

fetch = httpx.Client(trust_env=False, timeout=60, limits=httpx.Limits(max_keepalive_connections=0)).get

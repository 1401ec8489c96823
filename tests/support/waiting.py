import time


def eventually(check, timeout=60, explain=lambda: "", pause=0.05):
    """Poll until `check` gives something true, and give that. A costly check is made less often."""
    began = asked = time.monotonic()
    while not (result := check()):
        assert time.monotonic() < began + timeout, f"still false after {timeout} s\n{explain()}"
        time.sleep(max(pause, min(4 * (time.monotonic() - asked), 1)))
        asked = time.monotonic()
    return result

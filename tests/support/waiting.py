import time


def eventually(check, timeout=60, explain=lambda: "", pause=0.05):
    """Poll until `check` gives something true, and give that."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, f"still false after {timeout} s\n{explain()}"
        time.sleep(pause)
    return result

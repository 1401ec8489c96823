"""When a sign-in cookie stops working."""

import time

from evalkeeper.dashboard import sessions
from evalkeeper.dashboard.sessions import SESSION_SECONDS, Sessions


def test_signing_out_ends_that_session_and_no_other():
    kept = Sessions()
    ours, theirs = kept.begin("token"), kept.begin("token")
    assert kept.token_in(ours) == "token"
    kept.end(ours)
    kept.end("not a cookie")
    assert [kept.token_in(each) for each in (ours, theirs)] == ["", "token"]


def test_the_list_of_ended_sessions_is_bounded_and_brings_none_back(monkeypatch):
    monkeypatch.setattr(sessions, "MAX_ENDED", 2)
    kept, now = Sessions(), time.time()
    kept.end(expired := kept.begin("token"))
    monkeypatch.setattr(time, "time", lambda: now + SESSION_SECONDS + 5)
    *ended, last, still_open = (kept.begin("token") for _ in range(4))
    for each in ended:
        kept.end(each)
    assert kept.token_in(still_open) == "token"
    kept.end(last)
    assert {kept.token_in(each) for each in (expired, *ended, last, still_open)} == {""}
    assert kept.token_in(kept.begin("token")) == "token"

import logging

import pytest

from support.gate_rig import Rig


@pytest.fixture
def rig(caplog):
    """Whatever the test does, the operator must log no error."""
    with Rig() as rig:
        yield rig
    assert [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR] == []


@pytest.fixture
def app(rig):
    return rig.app


@pytest.fixture
def serving(rig, app):
    """The status of a gate whose first release reads a ConfigMap and a Secret, and serves with two pods."""
    app.reads("configmaps", ANSWER="yes")
    app.reads("secrets", "keys", KEY="first")
    app.apply(replicas=2)
    rig.create_gate()
    return rig.settles("Approved")

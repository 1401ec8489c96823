"""One workspace for each module; a new operator and an empty cluster for each test."""

import logging
from contextlib import ExitStack

import pytest

from support.fake_workload import Workload
from support.gates import Gated
from support.simulation import Simulation


@pytest.fixture(scope="module")
def module_world(request, tmp_path_factory, platform, bots):
    name = "simulated-" + request.path.stem.replace("_", "-")
    options = getattr(request.module, "OPERATOR_OPTIONS", {})
    with ExitStack() as stack:
        yield Simulation(stack, name, tmp_path_factory.mktemp(name), platform, bots, options)


@pytest.fixture
def world(module_world, caplog):
    """Whatever the test does, the operator must log no error and no token."""
    caplog.set_level(logging.DEBUG, "evalkeeper")
    module_world.start_operator()
    yield module_world
    module_world.reset()
    records = [*caplog.get_records("setup"), *caplog.get_records("call"), *caplog.records]
    assert [record for record in records if record.levelno >= logging.ERROR] == []
    assert [record for record in records if module_world.platform_service.token in record.getMessage()] == []


@pytest.fixture
def gated(world):
    """A workload and a config, with no gate yet."""
    with Workload(world, world.name("app")) as app:
        yield Gated.set_up(world, app)


@pytest.fixture
def app(gated):
    return gated.app


@pytest.fixture
def gate(gated):
    return gated.create_gate()

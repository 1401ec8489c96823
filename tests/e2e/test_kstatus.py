"""Tools that know only kstatus wait for a verdict, and fail on a red one."""

import os
import subprocess
from pathlib import Path

import pytest

from support.programs import helm

pytestmark = pytest.mark.slow

CHART = Path(__file__).parents[1] / "charts" / "gate"


def install(world, release, bots):
    env = os.environ | {"KUBECONFIG": str(world.kubectl.kubeconfig), "HOME": str(world.folder)}
    argv = [
        helm(),
        "install",
        release,
        CHART,
        "-n",
        world.namespace,
        "--wait",
        "--timeout=120s",
        f"--set=bots={{{bots}}}",
    ]
    return subprocess.Popen(argv, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def test_helm_waits_for_a_run_to_pass(world):
    held = world.bot.hold()
    with install(world, "slow", "watched") as waiting:
        world.config().eventually(lambda: held.held)
        run = world.handle("EvalRun", "slow-watched-1")
        run.until(lambda status: status.get("phase") == "Running")
        assert waiting.poll() is None
        world.bot.heal()
        assert waiting.wait(120) == 0, waiting.stdout.read()
    assert run.status["phase"] == "Passed"


def test_helm_fails_a_release_that_holds_a_failing_run(world):
    with install(world, "mixed", "good,regressed") as failing:
        output = failing.stdout.read()
    assert failing.returncode == 1
    assert "mixed-regressed-1" in output
    assert "status: Failed" in output
    assert "deadline exceeded" not in output
    world.handle("EvalRun", "mixed-good-1").ends("Passed")


def test_kubectl_wait_tells_the_verdicts_apart_and_ignores_an_old_generation(world):
    def holds(obj, condition, timeout="0s"):
        return not world.kubectl.attempt("wait", f"--for=condition={condition}", f"--timeout={timeout}", obj).returncode

    config = world.config()
    good, bad = (f"evalrun/{world.run(each).name}" for each in (config, world.config(connection_id="regressed")))
    assert holds(good, "Ready", "60s")
    assert holds(bad, "Finished", "60s")
    assert (holds(bad, "Ready"), holds(bad, "Stalled")) == (False, True)
    assert holds(f"evalconfig/{config.name}", "Ready")
    world.proxy.hold()
    config.patch(spec={"description": "edited"})
    assert not holds(f"evalconfig/{config.name}", "Ready")

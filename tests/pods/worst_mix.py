"""The platform survives the worst mix of runs and loads in its pod, under the limit that the manifests give it.

It takes minutes, so it is not collected by default: make test-pods ARGS="-o python_files=worst_mix.py -s"
"""

import base64
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import httpx

from evalkeeper.sandbox.services import SYSTEM_NAMESPACE

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
#: The first files are those of cgroup v2, and the others those of v1.
READ_THE_CGROUP = (
    "cd /sys/fs/cgroup; cat memory.max memory.events memory.stat 2>/dev/null"
    " || (cd memory; cat memory.limit_in_bytes memory.oom_control memory.stat)"
)


def test_the_platform_survives_the_worst_mix(user, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    import child_processes

    user.makes_the_token()
    user.follows("With kustomize")
    ((name, pod),) = user.pods("platform").items()
    address, in_pod = pod["status"]["podIP"], ["kubectl", "-n", SYSTEM_NAMESPACE, "exec", name, "--", "sh", "-c"]
    monkeypatch.setenv("no_proxy", f"127.0.0.1,{address}")
    token = base64.b64decode(user.get("secret evalkeeper-token")["data"]["token"]).decode().strip()
    url, headers = f"http://{address}:8000", {"Authorization": f"Bearer {token}"}
    with (
        (tmp_path / "samples").open("w") as samples,
        subprocess.Popen([*in_pod, f"while sleep 0.2; do {READ_THE_CGROUP}; done"], env=user.env, stdout=samples) as sh,
        httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=600) as http,
    ):
        try:
            ours = child_processes.Platform(SimpleNamespace(url=url), http, tmp_path, token)
            child_processes.play(ours, pod["status"]["hostIP"])
        finally:
            sh.terminate()
    cgroup = subprocess.check_output([*in_pod, READ_THE_CGROUP], env=user.env, text=True)
    held = re.findall(r"^(?:anon|total_rss) (\d+)$", (tmp_path / "samples").read_text(), re.MULTILINE)
    print(f"\nBesides cached files, the container held at most {max(map(int, held)) >> 20:,} MiB.")
    assert int(cgroup.split()[0]) == child_processes.memory.LIMIT_MIB * 2**20
    assert "\noom_kill 0\n" in cgroup
    user.sees_healthy_pods()

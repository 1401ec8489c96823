"""A one-node cluster with Services, their names and volumes. It runs in namespaces of its own, with no way out."""

import json
import os
import resource
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import yaml

from evalkeeper.sandbox.binaries import KUBERNETES, kubernetes_programs
from evalkeeper.sandbox.control_plane import ControlPlane
from evalkeeper.sandbox.processes import Process
from pods import cgroups, debian, images, registry
from pods.debian import shell
from pods.run import run_tests
from support.programs import coredns

NAME, ADDRESS, PODS = "node", "10.1.0.1", "10.2.0.0/24"
VOLUMES = 8
#: A kubelet writes these to the host's kernel unless it finds them set. Here it is shown plain files that say so.
KERNEL_SETTINGS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}


def isolate(scratch):
    debian.make_visible(scratch)
    cgroups.mount_as_root()
    shell("mount -t tmpfs none /run")
    # Only net/ belongs to our own namespace.
    for folder in Path("/proc/sys").iterdir():
        if folder.name != "net":
            shell('mount --bind -o ro "$1" "$1"', folder)
    for name, value in KERNEL_SETTINGS.items():
        (stand_in := scratch / name.replace("/", ".")).write_text(f"{value}\n")
        shell('mount --bind "$1" "/proc/sys/$2"', stand_in, name)
    shell("mount --make-rshared /")
    socket.sethostname(NAME)
    # Packets for a Service need some route before they are redirected. This one ends at an unconnected port.
    shell(
        """
        ip link set lo up
        ip link add eth0 type veth peer name nowhere
        ip address add "$1/24" dev eth0
        ip link set eth0 up && ip link set nowhere up
        ip route add default dev eth0
        """,
        ADDRESS,
    )


class Node:
    def __init__(self, stack, scratch):
        self.stack, self.scratch = stack, scratch
        self.binaries = kubernetes_programs(KUBERNETES)
        importing = self._start_containerd()
        self.cluster = ControlPlane(stack, self.binaries, scratch, node=ADDRESS)
        self.kubectl = self.cluster.kubectl
        self._start_controllers()
        self._start_networking()
        self._start_registry()
        self._add_volumes()
        assert importing.wait() == 0, "an image could not be imported"
        self._start_kubelet()

    def _start(self, program, *args):
        return self.stack.enter_context(Process(Path(program).name, [program, *args], self.scratch))

    def _start_component(self, name, *args):
        return self._start(self.binaries / name, f"--kubeconfig={self.kubectl.kubeconfig}", *args)

    def _write(self, name, text):
        (path := self.scratch / name).parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path

    def _start_containerd(self):
        addresses = {"type": "host-local", "subnet": PODS, "routes": [{"dst": "0.0.0.0/0"}]}
        network = {"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": addresses}]}
        settings = f"""
            version = 2
            disabled_plugins = ["io.containerd.internal.v1.opt"]
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{images.PAUSE}"
            restrict_oom_score_adj = true
            disable_apparmor = true
            disable_hugetlb_controller = true
            cni.bin_dir = "/usr/lib/cni"
            cni.conf_dir = "{self._write("cni/pods.conflist", json.dumps(network)).parent}"
        """
        containerd = self._start("containerd", "--config", self._write("containerd.toml", settings))
        containerd.wait_until(lambda: "successfully booted" in containerd.log.read_text())
        # One after another, since they share layers.
        script = 'for image; do ctr --namespace=k8s.io images import "$image"; rm "$image"; done'
        argv = ["bash", "-ec", script, "bash", *self.scratch.glob("*.image")]
        return subprocess.Popen(argv, stdout=subprocess.DEVNULL)

    def _start_controllers(self):
        alone = "--leader-elect=false", "--secure-port=0"
        plugins = f"--flex-volume-plugin-dir={self.scratch / 'plugins'}"
        self._start_component("kube-controller-manager", *alone, plugins, f"--root-ca-file={self.cluster.ca_file}")
        self._start_component("kube-scheduler", *alone)

    def _start_networking(self):
        # The zeros leave the kernel's settings as they are.
        unchanged = (
            "oom-score-adj conntrack-max-per-core conntrack-tcp-timeout-established conntrack-tcp-timeout-close-wait"
        )
        zeros = (f"--{option}=0" for option in unchanged.split())
        self._start_component("kube-proxy", "--proxy-mode=nftables", f"--cluster-cidr={PODS}", *zeros)
        zone = f"""
            . {{
                bind {ADDRESS}
                kubernetes cluster.local {{
                    kubeconfig {self.kubectl.kubeconfig} sandbox
                    noendpoints
                }}
            }}
        """
        self._start(coredns(), "-conf", self._write("Corefile", zone))

    def _start_registry(self):
        settings = registry.settings(self.scratch / "registry")
        self._start("docker-registry", "serve", self._write("registry.yaml", yaml.safe_dump(settings)))

    def _add_volumes(self):
        """Made in advance, for want of a provisioner."""
        default = {"name": "local", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
        kind = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass"}
        objects = [kind | {"metadata": default, "provisioner": "kubernetes.io/no-provisioner"}]
        here = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [NAME]}]}
        for number in range(VOLUMES):
            (folder := self.scratch / f"volume-{number}").mkdir()
            spec = {
                "storageClassName": "local",
                "capacity": {"storage": "10Gi"},
                "accessModes": ["ReadWriteOnce"],
                "local": {"path": str(folder)},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [here]}},
            }
            objects.append(
                {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": folder.name}, "spec": spec}
            )
        self.kubectl("create", "-f", "-", stdin=yaml.safe_dump_all(objects))

    def _start_kubelet(self):
        settings = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "address": ADDRESS,
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            "clusterDNS": [ADDRESS],
            "clusterDomain": "cluster.local",
            "resolvConf": "",
            "volumePluginDir": str(self.scratch / "plugins"),
            "cgroupsPerQOS": False,
            "enforceNodeAllocatable": [],
            "failSwapOn": False,
            # The disk is the host's, and how full it is has no bearing on the tests.
            "imageGCHighThresholdPercent": 100,
            "evictionHard": {"memory.available": "100Mi"},
            # These change nothing outside our namespaces.
            "protectKernelDefaults": True,
            "makeIPTablesUtilChains": False,
            "oomScoreAdj": 0,
            "maxOpenFiles": resource.getrlimit(resource.RLIMIT_NOFILE)[1],
        }
        file = self._write("kubelet.yaml", yaml.safe_dump(settings))
        kubelet = self._start_component("kubelet", f"--config={file}", f"--node-ip={ADDRESS}")
        ready = ("wait", "--for=condition=Ready", f"node/{NAME}", "--timeout=10s")
        kubelet.wait_until(lambda: self.kubectl.attempt(*ready).returncode == 0, pause=0.5)


if __name__ == "__main__":
    scratch = Path(sys.argv[1])
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    os.environ["PATH"] += ":/usr/sbin"
    isolate(scratch)
    with ExitStack() as stack:
        print("Starting the node", flush=True)
        node = Node(stack, scratch)
        os.environ |= {"KUBECONFIG": str(node.kubectl.kubeconfig), "PATH": f"{node.binaries}:{os.environ['PATH']}"}
        arguments = [f"--basetemp={scratch / 'pytest'}", *sys.argv[2:]]
        sys.exit(run_tests(arguments, context="sandbox", image=images.EVALKEEPER, postgres=images.POSTGRES, node=NAME))

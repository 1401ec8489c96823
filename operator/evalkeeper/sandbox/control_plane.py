"""Runs a real etcd and kube-apiserver on loopback. Pods run only with `start_controllers` and a kubelet."""

import secrets
import ssl
from contextlib import ExitStack
from ipaddress import IPv4Network
from pathlib import Path

import httpx
import trustme
import yaml

from evalkeeper.kube.client import Kube
from evalkeeper.kube.kubeconfig import ClusterEntry, CurrentContext, UserEntry
from evalkeeper.kube.login import Login
from evalkeeper.sandbox.kubectl import Kubectl
from evalkeeper.sandbox.processes import Process, free_port

#: These built-in resources, listed by group, get no watch cache: keeping one fresh would be most of the idle load.
#: Custom resources keep their cache, so reads of them can be stale, as in any cluster.
_UNCACHED = {
    "": "configmaps endpoints limitranges namespaces nodes persistentvolumeclaims persistentvolumes pods podtemplates "
    "replicationcontrollers resourcequotas secrets serviceaccounts services",
    ".admissionregistration.k8s.io": "mutatingwebhookconfigurations validatingadmissionpolicies "
    "validatingadmissionpolicybindings validatingwebhookconfigurations",
    ".apps": "controllerrevisions daemonsets deployments replicasets statefulsets",
    ".batch": "cronjobs jobs",
    ".flowcontrol.apiserver.k8s.io": "flowschemas prioritylevelconfigurations",
    ".networking.k8s.io": "ingressclasses ingresses ipaddresses networkpolicies servicecidrs",
    ".rbac.authorization.k8s.io": "clusterrolebindings clusterroles rolebindings roles",
    ".resource.k8s.io": "deviceclasses resourceclaims resourceclaimtemplates resourceslices",
    ".storage.k8s.io": "csidrivers csinodes csistoragecapacities storageclasses volumeattachments",
}
_WITHOUT_A_NODE = (
    "--endpoint-reconciler-type=none",
    "--disable-admission-plugins=ServiceAccount",
    *(f"--watch-cache-sizes={name}{group}#0" for group, names in _UNCACHED.items() for name in names.split()),
)
SERVICES = IPv4Network("10.0.0.0/24")


def answers(url: str, *, token: str = "", verify: ssl.SSLContext | bool = False) -> bool:
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        return httpx.get(url, headers=headers, verify=verify, timeout=5, trust_env=False).is_success
    except httpx.TransportError:
        return False


class ControlPlane:
    """Starts the control plane, which stops when `stack` is closed. All its files are in `folder`.

    `node` is the address of a kubelet in a network namespace of the caller's own, whose pods must reach the API server.
    """

    def __init__(self, stack: ExitStack, binaries: Path, folder: Path, node: str | None = None) -> None:
        self.folder = folder
        self.binaries = binaries
        self.admin_token = secrets.token_hex(16)
        self.ca_file = folder / "ca.pem"
        port, etcd_url = free_port(), f"http://127.0.0.1:{free_port()}"
        address = node or "127.0.0.1"
        self.url = f"https://{address}:{port}"
        self._write_credentials(address)

        etcd: list[str | Path] = [
            binaries / "etcd",
            f"--data-dir={folder / 'etcd'}",
            f"--listen-client-urls={etcd_url}",
            f"--advertise-client-urls={etcd_url}",
            f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
            "--unsafe-no-fsync",
            # Without this option, a watch with no resourceVersion fails with "Too large resource version" after
            # 3 s. A notice can take two intervals, and shorter intervals keep both servers busy when idle.
            "--experimental-watch-progress-notify-interval=1s",
        ]
        server = stack.enter_context(Process("etcd", etcd, folder))
        server.wait_until(lambda: answers(f"{etcd_url}/health"))

        apiserver: list[str | Path] = [
            binaries / "kube-apiserver",
            f"--etcd-servers={etcd_url}",
            f"--secure-port={port}",
            f"--bind-address={address}",
            f"--advertise-address={address}",
            f"--cert-dir={folder}",
            f"--tls-cert-file={folder / 'server.pem'}",
            f"--tls-private-key-file={folder / 'server.pem'}",
            f"--token-auth-file={folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={folder / 'signing.key'}",
            f"--service-account-signing-key-file={folder / 'signing.key'}",
            "--service-account-issuer=https://localhost",
            f"--service-cluster-ip-range={SERVICES}",
            *(["--kubelet-preferred-address-types=InternalIP"] if node else _WITHOUT_A_NODE),
        ]
        self.apiserver = stack.enter_context(Process("kube-apiserver", apiserver, folder))
        self.kubectl = Kubectl(binaries / "kubectl", self.write_kubeconfig("admin", self.admin_token))
        self.wait_ready()

    def wait_ready(self) -> None:
        trust = ssl.create_default_context(cafile=self.ca_file)
        self.apiserver.wait_until(lambda: answers(f"{self.url}/readyz", token=self.admin_token, verify=trust))

    def client(self) -> httpx.Client:
        """Returns an HTTP client that acts as the admin, and costs far less than kubectl. The caller closes it."""
        return httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {self.admin_token}"},
            verify=ssl.create_default_context(cafile=self.ca_file),
            trust_env=False,
            timeout=60,
        )

    def kube(self) -> Kube:
        """Returns a client that acts as the admin, for the running event loop. The caller closes it."""
        entry = ClusterEntry.model_validate({"server": self.url, "certificate-authority": str(self.ca_file)})
        selection = CurrentContext(None, "default", entry, UserEntry.model_validate({"token": self.admin_token}))
        return Kube(selection, Login(selection))

    def start_controllers(self, stack: ExitStack) -> None:
        """Starts the controllers that need no real node. They act on every namespace."""
        argv: list[str | Path] = [
            self.binaries / "kube-controller-manager",
            f"--kubeconfig={self.kubectl.kubeconfig}",
            "--controllers=deployment,replicaset,disruption,resourcequota,garbagecollector,namespace,clusterrole-aggregation",
            "--kube-api-qps=1000",
            "--kube-api-burst=1000",
            "--leader-elect=false",
            "--secure-port=0",
        ]
        stack.enter_context(Process("kube-controller-manager", argv, self.folder))

    def write_kubeconfig(self, user: str, token: str, namespace: str = "default") -> Path:
        path = self.folder / f"{user}.kubeconfig"
        path.touch(mode=0o600)
        cluster = {"server": self.url, "certificate-authority": str(self.ca_file)}
        context = {"cluster": "sandbox", "user": user, "namespace": namespace}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "sandbox", "context": context}],
            "current-context": "sandbox",
        }
        path.write_text(yaml.safe_dump(config))
        return path

    def service_account_kubeconfig(self, namespace: str, name: str) -> Path:
        """Writes a kubeconfig with exactly the rights that a pod of this service account would have."""
        token = self.kubectl.within(namespace)("create", "token", name, "--duration=720h").strip()
        return self.write_kubeconfig(f"{namespace}-{name}", token, namespace)

    def _write_credentials(self, address: str) -> None:
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        # Pods reach the API server at the first Service address.
        names = (address, str(SERVICES[1]), "kubernetes", "kubernetes.default.svc")
        authority.issue_cert(*names).private_key_and_cert_chain_pem.write_to_path(self.folder / "server.pem")
        trustme.CA().private_key_pem.write_to_path(self.folder / "signing.key")
        (self.folder / "tokens.csv").write_text(f"{self.admin_token},admin,admin,system:masters\n")

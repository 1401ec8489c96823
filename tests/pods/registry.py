"""A real registry on the node's loopback, and small images for it."""

import tempfile
from pathlib import Path

from pods.images import Buildah

ADDRESS = "127.0.0.1:5000"
#: BusyBox's web server passes a POST only to a script in cgi-bin.
API = "cgi-bin/v1"
SCRIPT = """#!/busybox sh
printf 'Content-Type: application/json\\r\\n\\r\\n'
/busybox head -c "${CONTENT_LENGTH:-0}" > /dev/null
echo '{"choices": [{"message": {"role": "assistant", "content": "ANSWER"}, "finish_reason": "stop"}]}'
if [ "$PATH_INFO" = /crash ]; then (/busybox sleep 0.2; kill 1) > /dev/null & fi
"""
ENTRYPOINT = '["/busybox", "sh", "-c", "trap \'exit 1\' TERM; /busybox httpd -f -p 8000 -h /www & wait"]'


def settings(folder):
    return {"version": "0.1", "storage": {"filesystem": {"rootdirectory": str(folder)}}, "http": {"addr": ADDRESS}}


def push(image, answer):
    """Pushes a bot of 1 MB that has this answer built in. The node can get it only by pulling."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (script := scratch / "script").write_text(SCRIPT.replace("ANSWER", answer))
        script.chmod(0o755)
        buildah = Buildah(scratch, store=scratch / "store", driver="vfs")
        files = {"/usr/bin/busybox": "/busybox", script: f"/www/{API}"}
        buildah.assemble(image, "scratch", files, f"--entrypoint={ENTRYPOINT}")
        buildah("push", "--tls-verify=false", image)

"""Builds the least Deployment and pod that an API server accepts, for tests in which no pod runs."""

GATED = {"evalkeeper.dev/gate": "bot"}


def pod(name, labels=None, annotations=None):
    metadata = {"name": name, "labels": labels, "annotations": annotations}
    return {"metadata": metadata, "spec": {"containers": [{"name": "bot", "image": "bot:1"}]}}


def deployment(name, labels=None, **spec):
    template = pod(None, {"app": name} | (labels or {}))
    return {
        "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": {"app": name}}, "template": template} | spec,
    }

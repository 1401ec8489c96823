"""Works out which image a container ran, and the name under which it can be started again."""

from collections.abc import Mapping

from evalkeeper.domain.rollout.templates import Json, containers_of

_DOCKER_HUB = ("docker.io", "index.docker.io", "registry-1.docker.io")


def digest_in(image: str) -> str:
    """Returns the digest of an image's name or id. A runtime reports a bare digest for an image from no registry."""
    return image.rpartition("@")[2].rpartition("://")[2]


def is_pinned(image: str) -> bool:
    return "@" in image


def repository_of(image: str) -> str:
    """Returns the full name without tag or digest: `bot:1` is in `docker.io/library/bot`."""
    *path, last = image.rpartition("://")[2].partition("@")[0].split("/")
    has_registry = bool(path) and ("." in path[0] or ":" in path[0] or path[0] == "localhost")
    registry = path.pop(0) if has_registry else _DOCKER_HUB[0]
    if registry in _DOCKER_HUB:
        registry, path = _DOCKER_HUB[0], path or ["library"]
    return "/".join([registry, *path, last.partition(":")[0]])


def images_named(pod_spec: Json) -> dict[str, str]:
    return {each["name"]: each.get("image", "") for each in containers_of(pod_spec)}


def resolve_images(named: Mapping[str, str], reported: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """Returns, by container, the image to start and the digest that identifies it, as far as that is known.

    A digest in the name wins, since runtimes may report another digest of the same image. A reported digest is pinned
    only if it is in the name's own repository: no registry need have it under that name otherwise.
    """
    images, digests = dict(named), {}
    for container, image in named.items():
        if is_pinned(image):
            digests[container] = digest_in(image)
        elif image_id := reported.get(container):
            digests[container] = digest_in(image_id)
            if is_pinned(image_id) and repository_of(image_id) == repository_of(image):
                images[container] = f"{image}@{digest_in(image_id)}"
    return images, digests

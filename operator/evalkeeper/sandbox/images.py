"""Simulates image registries, and names images as containerd does."""

import hashlib


def _split(image: str) -> tuple[str, str, str]:
    """Returns an image's full repository, its tag, and its digest if it has one."""
    name, _, digest = image.partition("@")
    *folders, last = name.split("/")
    base, _, tag = last.partition(":")
    names_a_registry = bool(folders) and (folders[0] == "localhost" or "." in folders[0] or ":" in folders[0])
    if not names_a_registry:
        folders.insert(0, "docker.io")
    if folders == ["docker.io"]:
        folders.append("library")
    return "/".join([*folders, base]), tag or "latest", digest


class ImageRegistry:
    """Resolves any tag to a digest, which is derived from the tag's name until the tag is moved."""

    def __init__(self) -> None:
        self._moved: dict[tuple[str, str], str] = {}

    def image_id(self, image: str) -> str:
        """Returns the imageID of a container that starts now, as in `docker.io/library/bot@sha256:…`."""
        repository, tag, digest = _split(image)
        if digest:
            return f"{repository}@{digest}"
        first = hashlib.sha256(f"{repository}:{tag}".encode()).hexdigest()
        return self._moved.get((repository, tag), f"{repository}@sha256:{first}")

    def move_tag(self, image: str, image_id: str) -> None:
        """Points a tag at `image_id`: a name with a digest, or a bare `sha256:…` for an imported image."""
        self._moved[_split(image)[:2]] = self.image_id(image_id) if "@" in image_id else image_id

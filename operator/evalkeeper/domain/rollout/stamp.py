"""Defines the stamp of a released pod template, which pins new pods to the images and ConfigMaps that passed."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, Self

from pydantic import Field, ValidationError

from evalkeeper.domain.digest import canonical_json, short
from evalkeeper.domain.rollout.images import digest_in, images_named, is_pinned
from evalkeeper.domain.rollout.templates import (
    CONFIG_MAP_KIND,
    STAMP,
    Json,
    annotations_of,
    containers_of,
    references,
    restarted_at,
    template_digest,
    with_metadata,
)
from evalkeeper.domain.status import StatusModel


class Annotation(StatusModel):
    """Is the base of the models that are stored as JSON in an annotation."""

    @classmethod
    def read(cls, text: str | None) -> Self | None:
        """Parses the annotation. Anybody can edit one, so an annotation that cannot be parsed counts as absent."""
        try:
            return cls.model_validate_json(text) if text else None
        except ValidationError:
            return None

    def text(self) -> str:
        return canonical_json(self.model_dump(mode="json", by_alias=True, exclude_defaults=True))


class Pins(StatusModel):
    """The images and ConfigMaps that a revision's pods use in place of those that their template names."""

    images: dict[str, str] = Field(default_factory=dict)
    """The image to start, by container. Each is named by digest wherever a digest can be pinned."""
    digests: dict[str, str] = Field(default_factory=dict)
    """The digest of each container's image, once that is known."""
    copies: dict[str, str] = Field(default_factory=dict)
    """The immutable copy of each ConfigMap, by the name of the original."""

    @property
    def knows_every_image(self) -> bool:
        return self.digests.keys() >= self.images.keys()

    def apply(self, pod: Json) -> dict[str, Any]:
        """Returns the pod or template, pinned. Containers that others have injected are left as they are."""
        return self._rename(pod, {name: (_without_digest(it), it) for name, it in self.images.items()}, self.copies)

    def remove(self, template: Json, own_digests: list[str]) -> dict[str, Any]:
        """Returns the template with the user's names again. `own_digests` are the containers that named a digest."""
        images = {name: (it, _without_digest(it)) for name, it in self.images.items() if name not in own_digests}
        return self._rename(template, images, {copy: name for name, copy in self.copies.items()})

    def other_image(self, pod_spec: Json, reported: Mapping[str, str]) -> str | None:
        """Names a container that runs another image than the one that was scored."""
        named = images_named(pod_spec)
        for container, expected in self.digests.items():
            image = named.get(container, "")
            running = image if is_pinned(image) else reported.get(container)
            if running and digest_in(running) != expected:
                return container
        return None

    def _rename(self, pod: Json, images: Mapping[str, tuple[str, str]], names: Mapping[str, str]) -> dict[str, Any]:
        spec = deepcopy(pod["spec"])
        containers = [each for each in containers_of(spec) if each["name"] in self.images]
        for container in containers:
            old, new = images.get(container["name"], ("", ""))
            if old and container.get("image") == old:
                container["image"] = new
        for kind, place, _ in references({"containers": containers, "volumes": spec.get("volumes")}):
            if kind == CONFIG_MAP_KIND and place.get("name") in names:
                place["name"] = names[place["name"]]
        return {**pod, "spec": spec}


def _without_digest(image: str) -> str:
    return image.partition("@")[0]


class Stamp(Annotation):
    """Says that a pod template was released, and with which pins. The pin webhook needs nothing else."""

    #: The namespace and name of the workload. A manifest that is exported to another does not bring its release along.
    workload: str
    #: The revision's full digest.
    revision: str
    #: The digest of the template and the content of its ConfigMaps.
    inputs: str
    #: The digest of the template alone. The stamp is valid only on that template.
    template: str
    pins: Pins
    #: The containers whose image the user's own template names by digest.
    own_digests: list[str] = Field(default_factory=list)
    restarted_at: str | None = None
    #: Each release has a higher serial number. Its pods then form the newest group, which is the one that a paused
    #: workload scales up from zero.
    serial: int = 0
    #: This says how often this revision has been restarted. Each restart is scored anew.
    restarts: int = 0
    #: This is true if the revision serves only because of an override, or because somebody went around the gate.
    unscored: bool = False
    #: This is true if the revision was serving before the gate, with a ConfigMap that had changed since its pods
    #: started.
    content_unknown: bool = False
    #: An earlier name of the revision, which an override may use.
    formerly: str | None = None

    @classmethod
    def of(cls, pod: Json) -> "Stamp | None":
        return cls.read(annotations_of(pod).get(STAMP))

    @property
    def name(self) -> str:
        return short(self.revision)

    def unpinned(self, template: Json) -> dict[str, Any]:
        return self.pins.remove(template, self.own_digests)

    def fits(self, template: Json) -> bool:
        """Tells whether this is exactly the template that was released. Pass the template without its pins."""
        return self.template == template_digest(template) and self.restarted_at == restarted_at(template)


def stamped(template: Json, stamp: Stamp | None) -> dict[str, Any]:
    return with_metadata(template, "annotations", {STAMP: stamp.text() if stamp else None})


def pinned(pod: Json) -> dict[str, Any]:
    """Returns a pod or a template with the pins of its own stamp."""
    stamp = Stamp.of(pod)
    return stamp.pins.apply(pod) if stamp else dict(pod)

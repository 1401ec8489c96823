"""Lays out an imported catalog as a folder for `kubectl apply -k`."""

import pathlib

from evalkeeper.authoring.catalogs import DataFile, ImportedCatalog
from evalkeeper.authoring.importing import Manifest
from evalkeeper.authoring.yaml_output import to_yaml

NAME_REFERENCES = "name-references.yaml"


def folder_contents(
    catalog: ImportedCatalog, folder: pathlib.Path, namespace: str | None, component: pathlib.Path
) -> dict[pathlib.Path, bytes]:
    """Returns the content of each file in the folder, by path.

    The folder gets a copy of the kustomize component's configuration, so that it builds without evalkeeper's
    repository.
    """
    by_file: dict[str, list[Manifest]] = {}
    for manifest in (*(each.config_map() for each in catalog.files if each.is_lost_in_kustomize), *catalog.manifests):
        by_file.setdefault(f"{manifest['kind'].lower()}s.yaml", []).append(manifest)
    contents = {name: to_yaml(manifests).encode() for name, manifests in by_file.items()}
    contents[NAME_REFERENCES] = (component / NAME_REFERENCES).read_bytes()
    generators = []
    for file in (each for each in catalog.files if not each.is_lost_in_kustomize):
        contents[path := _place_of(file, folder)] = file.content
        generators.append({"name": file.name, "files": [f"{file.key}={path}"]})
    kustomization = {
        "apiVersion": "kustomize.config.k8s.io/v1beta1",
        "kind": "Kustomization",
        "namespace": namespace,
        "resources": list(by_file),
        "configurations": [NAME_REFERENCES],
        "configMapGenerator": generators,
    }
    contents["kustomization.yaml"] = to_yaml([{key: value for key, value in kustomization.items() if value}]).encode()
    return {folder / name: content for name, content in contents.items()}


def _place_of(file: DataFile, folder: pathlib.Path) -> str:
    """Returns the path within the folder at which kustomize will read a dataset's file.

    kustomize reads no file outside its folder, and no path with an equals sign, so such a file gets a new path.
    """
    path, root = file.path.resolve(), folder.resolve()
    if path.is_relative_to(root) and "=" not in (within := path.relative_to(root).as_posix()):
        return within
    return f"datasets/{file.key}"

"""Tells the built-in platform that a template is frozen, so that a prune keeps the dataset versions that it uses.

Any other config is published with its dataset's version. A template may have no record, and its runs may name the
dataset, so a frozen one gets a small record of its own.
"""

from evalkeeper.domain.config.content import Content, RenderedConfig
from evalkeeper.domain.digest import same
from evalkeeper.domain.records.ownership import frozen_marker_name, marked
from evalkeeper.providers.port import ConfigPlatform
from evalkeeper.resources.evalconfig import EvalConfig
from evalkeeper.resources.published import config_name


def is_aip_template(config: EvalConfig) -> bool:
    """Tells whether the config is a template with a dataset.

    It reads the raw spec, so that an invalid object can still be cleaned up.
    """
    content = config.raw["spec"]["content"]
    return bool(content.get("config_spec")) and "dataset" in content


async def mark_frozen(platform: ConfigPlatform, config: EvalConfig, owner: str, content: Content) -> bool:
    """Stores the record that marks a template as frozen.

    Returns False, and stores nothing, if the platform never prunes.
    """
    assert isinstance(content, RenderedConfig)
    store, name = platform.eval_configs, frozen_marker_name(config_name(config), owner)
    description = marked(f"Keeps the datasets of {config_name(config)} from being pruned. Not for runs.", owner)
    body = {key: content.document()[key] for key in ("version", "project", "dataset")}
    if (record := await store.find(name)) is None:
        if not await platform.declares_pruning():
            return False
        await store.create(name, description, body)
    elif record.description != description or not same(record.body, body):
        await store.update(record.id, name, description, body)
    return True


async def unmark_frozen(platform: ConfigPlatform, config: EvalConfig, owner: str) -> None:
    if record := await platform.eval_configs.find(frozen_marker_name(config_name(config), owner)):
        await platform.eval_configs.delete(record.id)

"""ConfigMaps, EvalDatasets and EvalConnections in a world."""

import base64

from support.scripted import MATCH, reply

KEY = "sk-team-0123456789abcdef"


def csv(expected="yes", rows=3):
    return "question,expected_output\n" + "".join(f"q{n},{expected}\n" for n in range(rows))


def config_map(world, name, **files):
    """Creates or replaces it. `golden_csv` is the key golden.csv, and bytes go into binaryData."""
    files = {".".join(key.rsplit("_", 1)): content for key, content in files.items()}
    body = {
        "metadata": {"name": name},
        "data": {key: text for key, text in files.items() if isinstance(text, str)},
        "binaryData": {key: base64.b64encode(raw).decode() for key, raw in files.items() if isinstance(raw, bytes)},
    }
    path = f"/api/v1/namespaces/{world.namespace}/configmaps"
    if not world.api.put(f"{path}/{name}", json=body).is_success:
        world.api.post(path, json=body).raise_for_status()


def dataset(world, content=None, name=None, **spec):
    """From a ConfigMap of the same name, which is made if there is `content`."""
    name = name or world.name("rows")
    if content is not None:
        config_map(world, name, golden_csv=content)
    source = {"configMapRef": {"name": name, "key": "golden.csv"}, "columns": {"prompt": "question"}}
    return world.create("EvalDataset", ({} if {"rows", "url"} & spec.keys() else source) | spec, name)


def connection(world, name=None, **spec):
    """To the world's proxy in front of the bot, which then answers with the model's name."""
    world.bot.on("POST .*", lambda call: reply(call.json["model"])(call))
    defaults = {"url": f"{world.bot.url}/v1", "model": "yes"}
    return world.create("EvalConnection", defaults | spec, name or world.name("bot"))


def config(world, rows, bot, **content):
    names = {"dataset": getattr(rows, "name", rows), "connection_id": getattr(bot, "name", bot)}
    return world.config(**{"project": world.namespace, "thresholds": {MATCH: 1}} | names | content)

"""Two SmolLM2 models behind llama.cpp's server, and a platform that calls them. They are fetched once, and cached."""

import os
import secrets
import subprocess
import tempfile
import venv
from contextlib import contextmanager
from pathlib import Path

import pytest

from evalkeeper.sandbox.binaries import cache_folder, conda_programs
from evalkeeper.sandbox.services import Service
from support.platform_server import Server, Workspace

LLAMA_CPP = "9222"
HERE = Path(__file__).parent


class LlamaServer(Service):
    health = "/health"

    def connection(self, name, **sampling):
        settings = {"model": "smollm2", "concurrency": 1, "timeout_seconds": 600, "sampling": sampling}
        return {"id": name, "url": f"{self.url}/v1", **settings}


def llama_program(name):
    return conda_programs(f"llama.cpp-{LLAMA_CPP}", [f"llama.cpp =={LLAMA_CPP} cpu*"]) / name


def model_file(model, quantization):
    target = cache_folder() / f"{model}-{quantization}.gguf".lower()
    if not target.exists():
        with tempfile.TemporaryDirectory(dir=cache_folder()) as scratch:
            python, converted, quantized = (Path(scratch, name) for name in ("bin/python", "f16.gguf", target.name))
            venv.create(scratch, with_pip=True)
            subprocess.run([python, "-m", "pip", "install", "-q", "-r", HERE / "requirements.txt"], check=True)
            subprocess.run([python, HERE / "convert.py", f"HuggingFaceTB/{model}", converted], check=True)
            subprocess.run([llama_program("llama-quantize"), converted, quantized, quantization], check=True)
            quantized.rename(target)
    return target


@contextmanager
def serving(model, folder):
    """One slot and one thread answer, so that a reply does not depend on the other requests or on the cores."""
    program = os.environ.get("LLAMA_SERVER") or llama_program("llama-server")
    options = ["--host", "127.0.0.1", "--port", "{port}", "--alias", "smollm2", "--ctx-size", "2048"]
    options += ["--parallel", "1", "--threads", "1", "--cache-ram", "0"]
    with LlamaServer("llama-server", [program, "--model", model, *options], folder) as server:
        server.wait_ready()
        yield server


@pytest.fixture(scope="session")
def small_model(tmp_path_factory):
    with serving(model_file("SmolLM2-135M-Instruct", "F16"), tmp_path_factory.mktemp("small")) as server:
        yield server


@pytest.fixture(scope="session")
def judge_model(tmp_path_factory):
    with serving(model_file("SmolLM2-1.7B-Instruct", "Q8_0"), tmp_path_factory.mktemp("judge")) as server:
        yield server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("platform")) as running:
        yield running


@pytest.fixture
def workspace(server):
    return Workspace(server, secrets.token_hex(4))

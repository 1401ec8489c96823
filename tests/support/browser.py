"""Headless Chromium, driven by Playwright. A browser that cannot be had fails the test."""

import fcntl
import os
import shutil
import subprocess
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from evalkeeper.sandbox.binaries import cache_folder

ROOT = os.geteuid() == 0
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def chromium():
    def found():
        return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)

    cache_folder().mkdir(parents=True, exist_ok=True)
    with (cache_folder() / "chromium.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not found() and ROOT and shutil.which("apt-get"):
            env = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
            install = ["install", "-y", "--no-install-recommends", "chromium", "fonts-liberation"]
            for command in (["update"], install):
                done = subprocess.run(["apt-get", *command], env=env, capture_output=True, text=True)
                assert done.returncode == 0, done.stdout + done.stderr
    assert found(), "these tests need Chromium on PATH. On Debian: sudo apt-get install chromium"
    return found()


@contextmanager
def browser():
    """Playwright runs an event loop meanwhile, so no other may start in this thread."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium(), chromium_sandbox=not ROOT, args=QUIET)


@contextmanager
def opened(chrome, file, scheme="light", width=1100):
    """Offline. The page must ask for nothing but itself, and log nothing: a breach of its policy would be logged."""
    with chrome.new_context(color_scheme=scheme, viewport={"width": width, "height": 800}, offline=True) as context:
        page, seen = context.new_page(), []
        page.on("request", lambda request: seen.append(request.url))
        page.on("console", lambda message: seen.append(message.text))
        page.goto(file.as_uri())
        yield page
        assert seen == [file.as_uri()]

"""One scenario on its way through the stages of a test module."""

import inspect

import pytest


class Play:
    """A scenario is a function of an App. One that is a generator yields each stage that it waits for."""

    def __init__(self, scenario, app, first):
        self._app, self._steps = app, self._all_steps(scenario)
        self.awaited, self.error = first, None

    def _all_steps(self, scenario):
        if inspect.isgenerator(steps := scenario(self._app)):
            yield from steps
        if self._app.answer:
            self._app.is_unchanged()
            self._app.never_selected_a_candidate()
        # Its pods would only slow the others down.
        self._app.user.types(f"kubectl delete namespace {self._app.namespace} --wait=false")

    def advance(self):
        """Plays on until the scenario waits for another stage, ends or fails."""
        try:
            self.awaited = next(self._steps, None)
        except (Exception, pytest.skip.Exception) as error:
            self.awaited, self.error = None, error
        if not self.awaited:
            self._app.close()

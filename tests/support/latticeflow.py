"""A double of the LatticeFlow AI Platform, written from its wire contract. It has never met the real server.

It is a Proxy with nothing behind it: the handler is the platform.
"""

import itertools
import re
import threading

import httpx

TEMPLATE = re.compile(r"\s*<<\s*config\.([\w-]+)\s*>>\s*")
#: Each model's accuracy. A run of "held" stays pending while `held` is set.
MODELS = {"acme$good": 0.85, "acme$regressed": 0.425, "acme$held": 0.85, "acme$judge": 0}


def reply(status, body=None):
    return httpx.Response(status, json=body if status < 400 else {"message": body})


class LatticeFlowDouble:
    key = "lf-key-91b2"

    def __init__(self):
        self.evaluations, self.runs, self.starts = {}, {}, []
        self.held = False
        #: Changes the task results of a run as it finishes.
        self.spoil = lambda results: None
        self._ids, self._lock = itertools.count(1), threading.Lock()

    def __call__(self, call):
        if call.headers.get("x-latticeflow-api-key") != self.key or "authorization" in call.headers:
            return reply(401, "Unauthorized")
        with self._lock:
            return self._route(call, call.path.split("/")[1:])

    def _route(self, call, path):
        match call.method, path:
            case "GET", ["api", "ai-apps"]:
                return self._list(call, "ai_apps", [{"id": "7", "key": "other"}, {"id": "8", "key": "support"}])
            case "GET", ["api", "models"]:
                return self._list(call, "models", [{"id": key, "key": key} for key in MODELS])
            case "GET", ["api", "datasets"]:
                return self._list(call, "datasets", [{"id": "1", "key": "attacks"}])
            case "GET", ["api", "evaluations"]:
                return self._list(call, "evaluations", self.evaluations.values())
            case "POST", ["api", "evaluations"]:
                return (
                    reply(409, "exists")
                    if self.evaluation(call.json["key"])
                    else self._store(str(next(self._ids)), call.json, 201)
                )
            case "PUT", ["api", "evaluations", found] if found in self.evaluations:
                return self._store(found, call.json, 200)
            case "DELETE", ["api", "evaluations", found] if found in self.evaluations:
                return reply(200, self.evaluations.pop(found))
            case "POST", ["api", "ai-apps", "8", "evaluation-runs"]:
                if "run_config" not in call.json or call.json["evaluation_id"] not in self.evaluations:
                    return reply(400, "invalid run")
                run = call.json | {"id": str(next(self._ids)), "execution_status": "not_started", "task_results": []}
                return reply(201, self.runs.setdefault(run["id"], run))
            case "GET", ["api", "ai-apps", "8", "evaluation-runs"]:
                return reply(200, {"evaluation_runs": [self._advanced(run) for run in self.runs.values()]})
            case "GET", ["api", "ai-apps", "8", "evaluation-runs", found] if found in self.runs:
                return reply(200, self._advanced(self.runs[found]))
            case "POST", ["api", "ai-apps", "8", "evaluation-runs", found] if found in self.runs:
                return self._act(self.runs[found], call.query["action"])
        return reply(404, "not found")

    def evaluation(self, key):
        return next((each for each in self.evaluations.values() if each["key"] == key), None)

    def _list(self, call, name, items):
        return reply(200, {name: [each for each in items if call.query.get("key") in (None, each["key"])]})

    def _store(self, found, body, status):
        tasks = body["task_specifications"]
        sound = (
            re.fullmatch(r"[A-Za-z0-9_-]{1,250}", body["key"])
            and body.keys() == {"key", "display_name", "description", "config_spec", "task_specifications"}
            and all(
                {"key", "task_key", "task_config"} <= task.keys() and TEMPLATE.fullmatch(task["model_key"])
                for task in tasks
            )
        )
        if not sound:
            return reply(400, "invalid evaluation")
        self.evaluations[found] = body | {
            "id": found,
            "created_at": 1893456000,
            "tags": [],
            "config_spec": [
                {"description": None, "nullable": False, "string_kind": "freeform"} | each
                for each in body["config_spec"]
            ],
            "task_specifications": [{"id": "t", "num_samples": None, "subsampling": "head"} | each for each in tasks],
        }
        return reply(status, self.evaluations[found])

    def _act(self, run, action):
        if run["execution_status"] != {"start": "not_started", "cancel": "pending"}[action]:
            return reply(409, f"cannot {action}")
        run["execution_status"] = {"start": "pending", "cancel": "cancelled"}[action]
        if action == "start":
            self.starts.append(run["id"])
        return reply(200, run)

    def _advanced(self, run):
        if run["execution_status"] != "pending":
            return run
        evaluation = self.evaluations[run["evaluation_id"]]
        values = {each["key"]: each.get("default_value") for each in evaluation["config_spec"]} | run["config"]
        models = {
            task["key"]: values[TEMPLATE.fullmatch(task["model_key"])[1]] for task in evaluation["task_specifications"]
        }
        if self.held and "acme$held" in models.values():
            run["task_results"] = [{"key": key, "progress": {"progress": 0.25}} for key in models]
            return run
        run["execution_status"] = "finished"
        run["task_results"] = [
            {
                "key": key,
                "result_status": "succeeded",
                "errors": [],
                "failures": {"num_errors": 0, "num_total": 40},
                "progress": {"progress": 1.0},
                "is_cached": run["run_config"].get("cache_policy") != "update",
                "metrics": [{"metric_key": "mean", "scorer_key": "judge", "values": {"accuracy": MODELS[model]}}],
            }
            for key, model in models.items()
        ]
        self.spoil(run["task_results"])
        return run

"""Runs mini-swe-agent's commands in a Pinion job.

PYTHONPATH=/path/to/this/folder mini --environment-class pinion_environment.PinionEnvironment
"""

import json
from subprocess import PIPE, Popen
from typing import Any

from minisweagent.environments import local  # type: ignore[import-not-found]


class PinionEnvironment(local.LocalEnvironment):  # type: ignore[misc]
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # The job ends when this process does, as that closes the pipe.
        self.job = Popen(
            ["pinion", "calls"],
            stdin=PIPE,
            stdout=PIPE,
            encoding="utf-8",
            cwd=self.config.cwd or None,
            # Ctrl-C is how one talks to the agent, and must not end the job.
            start_new_session=True,
        )
        self.calls = 0

    def execute(
        self, action: dict[str, Any], cwd: str = "", *, timeout: int | None = None
    ) -> dict[str, Any]:
        args = {"command": action.get("command", ""), "cwd": cwd or "."}
        answer = self.call(args | {"timeout_seconds": timeout or self.config.timeout})
        output = {
            "output": answer.get("stdout", "") + answer.get("stderr", ""),
            "returncode": answer.get("exit_code", -1),
            "exception_info": answer.get("message", ""),
        }
        self._check_finished(output)
        return output

    def call(self, args: dict[str, Any]) -> Any:
        assert self.job.stdin and self.job.stdout
        self.calls += 1
        call = {"id": self.calls, "tool": "run_shell", "args": args}
        print(json.dumps(call), file=self.job.stdin, flush=True)
        for line in self.job.stdout:
            answer = json.loads(line)
            # An interrupted call leaves its answer in the pipe.
            if answer.get("id", self.calls) == self.calls:
                return answer
        raise RuntimeError("pinion gave no answer; see its standard error")

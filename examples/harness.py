"""A harness on `pinion calls`. Try it: python3 harness.py 'pytest -q' 'make deploy'"""

import json
import sys
from subprocess import PIPE, Popen
from typing import Any


def call(job: Popen[str], tool: str, **args: object) -> Any:
    assert job.stdin and job.stdout
    print(json.dumps({"tool": tool, "args": args}), file=job.stdin, flush=True)
    if not (line := job.stdout.readline()):
        raise RuntimeError("pinion gave no answer; see its standard error")
    return json.loads(line)


with Popen(["pinion", "calls"], stdin=PIPE, stdout=PIPE, encoding="utf-8") as job:
    for command in sys.argv[1:]:  # Your model's proposals go here.
        answer = call(job, "run_shell", command=command)
        print(json.dumps(answer))

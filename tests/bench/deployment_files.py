"""`check -f`: many launches, a file that has not changed, and many documents."""

from __future__ import annotations

import shutil
import statistics
import subprocess
from pathlib import Path

from measure import ARCHREG, ENGINES, Command, compare, medians, peak_mebibytes, report, seconds

_PYTHON = ENGINES / "vllm-newest/bin/python"
_DOCUMENTS = """---
kind: Service
metadata: {{name: vllm-{number}}}
spec: {{ports: [{{port: 8000}}]}}
---
kind: Deployment
metadata: {{name: vllm-{number}}}
spec:
  template:
    spec:
      nodeSelector: {{nvidia.com/gpu.product: NVIDIA-L4}}
      containers:
        - name: vllm
          image: vllm/vllm-openai:v{version}
          command: [sh, -c, "vllm serve /model --max-model-len $CONTEXT"]
          env: [{{name: CONTEXT, value: "{context}"}}]
          resources: {{limits: {{nvidia.com/gpu: 1}}}}
"""


def _check(count: int, version: str, step: int = 1) -> Command:
    path = Path(f"{count}-{step}.yaml")
    path.write_text(
        "".join(
            _DOCUMENTS.format(number=number, version=version, context=4096 + number * step)
            for number in range(count)
        )
    )
    model = ENGINES / "chat-model"
    return [ARCHREG, "check", "-f", path, "--engine", f"vllm={_PYTHON}", f"--mount=/model={model}"]


def _uncached(command: Command) -> float:
    shutil.rmtree("cache", ignore_errors=True)
    return seconds(command)


def files() -> None:
    code = "import importlib.metadata as m; print(m.version('vllm'))"
    version = subprocess.check_output([_PYTHON, "-c", code], text=True).strip()
    one, twenty = _check(1, version), _check(20, version)
    rounds = [(_uncached(one), _uncached(twenty)) for _ in range(3)]
    alone, together = (statistics.median(times) for times in zip(*rounds))
    compare("20 launches of one model, each with its own context", together, "one", alone)
    again, importing = medians([twenty, [_PYTHON, "-c", "from vllm import LLM"]], 3)
    compare("the same file again", again, "vLLM's import", importing)
    few, many = _check(100, version, step=0), _check(1000, version, step=0)
    seconds(few)
    seconds(many)
    short, long = medians([few, many], 3)
    compare("2,000 documents, with their verdicts cached", long, "200", short)
    report("  their memory", f"{peak_mebibytes(many) / peak_mebibytes(few):.1f}x")

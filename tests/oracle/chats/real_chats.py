"""Makes each engine's cases, and gets their outcomes from its real server or from memory."""

from __future__ import annotations

import contextlib
import hashlib
import json
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..engines import INSTALLED, PythonEngine, digest, is_hosts_fault
from ..gguf_cases import running_server
from . import (
    adapter_damages,
    gguf_damages,
    server_damages,
    template_damages,
    token_damages,
    weight_damages,
)
from .first_chat import MODEL_NAME, NO_START, NO_VERDICT, Outcome, body_of
from .gguf_models import convert
from .launches import Damage, Launch, copy_model

_FOR_VLLM = (template_damages, token_damages, server_damages, adapter_damages, weight_damages)
DAMAGES = {
    "vllm": [damage for module in _FOR_VLLM for damage in module.DAMAGES],
    "llama.cpp": list(gguf_damages.DAMAGES),
}
# A short context and a small cache keep a start cheap. Without a prefix cache, a request to the
# base is computed just as one to an adapter is.
_USUAL_ARGUMENTS = {
    "vllm": f"--enforce-eager --max-model-len 512 --max-num-batched-tokens 64 --max-num-seqs 1 "
    f"--kv-cache-memory-bytes {256 << 20} --no-enable-prefix-caching "
    f"--served-model-name {MODEL_NAME}",
    "llama.cpp": "--ctx-size 512 --threads 1 --no-cache-prompt",
}


@dataclass(frozen=True, eq=False)
class Case:
    model: str
    damage: Damage
    launch: Launch
    outcome: Outcome

    def __str__(self) -> str:
        return self.launch.folder.name


def _content(launch: Launch) -> str:
    """All that the outcome depends on but the engine. A link stands for the original's weights."""
    state = hashlib.sha256(repr(launch).replace(str(launch.folder), "").encode())
    for file in sorted(path for path in launch.folder.rglob("*") if path.is_file()):
        state.update(str(file.relative_to(launch.folder)).encode())
        state.update(b"%d" % file.stat().st_size if file.is_symlink() else file.read_bytes())
    return state.hexdigest()


def _remembered(memory: Path, observe: Callable[[], Outcome]) -> Outcome:
    if memory.exists():
        return Outcome(**json.loads(memory.read_text()))
    outcome = observe()
    if outcome.kind == NO_VERDICT or is_hosts_fault(outcome.words):
        return Outcome(NO_VERDICT, outcome.words)
    memory.parent.mkdir(exist_ok=True)
    memory.write_text(json.dumps(vars(outcome)))
    return outcome


def _chat_with_vllm(engine: PythonEngine, launch: Launch) -> Outcome:
    job = {"model": str(launch.model), "log": f"{launch.folder}.log", "request": launch.request}
    return Outcome(
        **engine.ask(job | {"arguments": launch.arguments, "variables": launch.variables})
    )


def _chat_with_llama_cpp(launch: Launch) -> Outcome:
    log, arguments = Path(f"{launch.folder}.log"), ["--model", str(launch.model), *launch.arguments]
    with running_server(launch.engine, arguments, launch.variables, log) as server:
        outcome = server.failure_to_start() or server.ask(
            launch.request, to_adapter={}, to_base={"lora": [{"id": 0, "scale": 0}]}
        )
    if outcome.kind != NO_START:
        return outcome
    error = re.search(r".*(error|failed).*", log.read_text(errors="replace"))
    return Outcome(NO_START, error[0][:300] if error else "")


def _make(kind: str, prefix: Path, model: str, damage: Damage, place: Path) -> Launch:
    folder, original = place / f"{model}.{damage.name}", INSTALLED / model
    shutil.rmtree(folder, ignore_errors=True)
    if kind == "vllm":
        copy_model(original, copy := folder / "model")
    else:
        folder.mkdir(parents=True)
        if not (sound := place / f"{model}.gguf").exists():
            convert(original).write(place / "draft").rename(sound)
        (copy := folder / "model.gguf").symlink_to(sound)
    launch = Launch(original, prefix, folder, copy, _USUAL_ARGUMENTS[kind].split())
    damage.apply(launch)
    return launch


def real_chats(
    kind: str, prefix: Path, chosen: Sequence[tuple[str, Damage]], work: Path
) -> Iterator[Case]:
    with contextlib.closing(PythonEngine("vllm-serve", prefix, work)) as vllm:

        def case(model: str, damage: Damage) -> Case:
            launch = _make(kind, prefix, model, damage, work / "chats" / kind)
            outcome = _remembered(
                work
                / "verdicts"
                / digest(vllm.packages, _content(launch), body_of(launch.request)),
                lambda: (
                    _chat_with_vllm(vllm, launch)
                    if kind == "vllm"
                    else _chat_with_llama_cpp(launch)
                ),
            )
            return Case(model, damage, launch, outcome)

        yield from (case(model, damage) for model, damage in chosen)

"""archreg's JSON documents, as typed values."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Any, Literal

Status = Literal["supported", "failed", "undetermined", "unsupported"]
Verdict = Literal["starts", "refused", "serves_wrongly", "not_judged"]
StageState = Literal["passed", "warned", "failed", "skipped", "not_judged"]


def _known(kind: type, document: dict[str, Any]) -> dict[str, Any]:
    """A later archreg, as a daemon may be, has fields that these classes do not."""
    return {each.name: document[each.name] for each in fields(kind) if each.name in document}


@dataclass(frozen=True)
class Fix:
    """A launch that was rehearsed, with its secrets masked."""

    arguments: list[str]  # All of the engine's own, but for the model.
    command: str  # For a shell.
    costs: list[str]
    proven: bool
    environment: dict[str, str | None] = field(default_factory=dict)  # None unsets one.
    secret_variables: list[str] = field(default_factory=list)  # The command needs these to be set.


@dataclass(frozen=True)
class Search:
    """How the search for a fix ended."""

    outcome: Literal["found", "none", "unproven", "out_of_time"]
    rehearsals: int


@dataclass(frozen=True)
class Diagnosis:
    cause: str
    severity: Literal["error", "warning"]
    culprit: str | None
    proven: bool
    phase: str | None
    summary: str
    remedy: str
    evidence: dict[str, Any] = field(repr=False)
    fix: Fix | None = None
    other_faults: list[Diagnosis] = field(default_factory=list)  # The fix cures these too.
    search: Search | None = None

    @staticmethod
    def from_json(document: dict[str, Any] | None) -> Diagnosis | None:
        if not document:
            return None
        known = _known(Diagnosis, document)
        for name, kind in (("fix", Fix), ("search", Search)):
            if known.get(name):
                known[name] = kind(**_known(kind, known[name]))
        known["other_faults"] = list(map(Diagnosis.from_json, known.get("other_faults", ())))
        return Diagnosis(**known)


@dataclass(frozen=True)
class Stages:
    config: StageState
    tokenizer: StageState
    build: StageState
    weights: StageState
    # These are None if the engine has no such stage.
    memory: StageState | None = None
    serving: StageState | None = None


@dataclass(frozen=True)
class Memory:
    """Bytes are those of one device. What the engine does not report is None."""

    weights_bytes: int | None = None
    kv_bytes_per_token: int | None = None
    kv_bytes: int | None = None
    context_length: int | None = None
    devices: int | None = None
    device_bytes: int | None = None
    usable_bytes: int | None = None
    activation_bytes: int | None = None
    runtime_bytes: int | None = None
    kv_tokens: int | None = None
    max_context_length: int | None = None
    error_bytes: int | None = None
    needed_bytes: int | None = None
    host_free_bytes: int | None = None
    shared_memory_bytes: int | None = None
    kv_available_bytes: int | None = None  # It may be negative.
    model_context_length: int | None = None
    device_count: int | None = None
    most_usable_bytes: int | None = None
    least_kv_bytes: int | None = None


@dataclass(frozen=True)
class Rehearsal:
    stages: Stages
    memory: Memory
    reasons: dict[str, str]  # By stage: why it was skipped or not judged.
    warnings: list[Diagnosis]
    confined: bool
    device: str | None = None
    serving: dict[str, Any] | None = None  # As in the JSON.

    @staticmethod
    def from_json(document: dict[str, Any]) -> Rehearsal:
        known = _known(Rehearsal, document)
        known["stages"] = Stages(**_known(Stages, document["stages"]))
        known["memory"] = Memory(**_known(Memory, document["memory"]))
        known["warnings"] = list(map(Diagnosis.from_json, document["warnings"]))
        return Rehearsal(**known)


@dataclass(frozen=True)
class Result:
    """One plugin's part in an answer."""

    plugin: str
    path: str
    version: str | None
    status: Status
    capabilities: dict[str, Any]
    cache: dict[str, Any]
    diagnosis: Diagnosis | None
    capabilities_if_fixed: dict[str, Any] | None = None
    implementation: str | None = None
    resolved_as: str | None = None
    via: str | None = None
    architecture: str | None = None  # From `check`: which of the model's this is about.
    # These capabilities have no JSON form, and hold only a description of their value.
    unconverted_capabilities: list[str] = field(default_factory=list)
    rehearsal: Rehearsal | None = None
    verdict: Verdict | None = None
    allowed: list[str] = field(default_factory=list)

    @staticmethod
    def from_json(document: dict[str, Any]) -> Result:
        known = _known(Result, document)
        known["diagnosis"] = Diagnosis.from_json(document["diagnosis"])
        if "rehearsal" in document:
            known["rehearsal"] = Rehearsal.from_json(document["rehearsal"])
        return Result(**known)


@dataclass(frozen=True)
class Model:
    """What a model's files state."""

    path: str | None
    format: str | None
    architectures: list[str]
    model_type: str | None
    notes: list[str]
    commit: str | None = None  # Of a model on a hub.
    size_bytes: int | None = None  # Of a GGUF.


@dataclass(frozen=True)
class Answer:
    architecture: str | None
    status: Status
    suggestions: list[str]
    diagnosis: Diagnosis | None
    results: list[Result]  # The one that decided the answer is first.
    json: dict[str, Any] = field(repr=False)
    model: Model | None = None  # From `check`.
    verdict: Verdict | None = None  # An answer about a name has none.
    allowed: list[str] = field(default_factory=list)  # What the option `allow` let pass.

    @staticmethod
    def from_json(document: dict[str, Any]) -> Answer:
        return Answer(
            document["architecture"],
            document["status"],
            document["suggestions"],
            Diagnosis.from_json(document["diagnosis"]),
            [Result.from_json(result) for result in document["results"]],
            document,
            Model(**_known(Model, document["model"])) if "model" in document else None,
            document.get("verdict"),
            document.get("allowed", []),
        )

    @property
    def is_supported(self) -> bool:
        return self.status == "supported"

    @property
    def capabilities(self) -> dict[str, Any]:
        """What the engine does not report is absent."""
        return self.results[0].capabilities if self.results else {}

    @property
    def rehearsal(self) -> Rehearsal | None:
        """This is None where the answer rests on the architecture's name."""
        return self.results[0].rehearsal if self.results else None


@dataclass(frozen=True)
class Plan:
    """How a model starts on the fewest GPUs of one kind. Without `devices`, it has a diagnosis."""

    device: str
    devices: int | None
    arguments: list[str] = field(default_factory=list)
    environment: dict[str, str | None] = field(default_factory=dict)
    command: str | None = None
    context_length: int | None = None
    kv_tokens: int | None = None
    costs: list[str] = field(default_factory=list)
    proven: bool = False
    memory: Memory = Memory()
    secret_variables: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    allowed: list[str] = field(default_factory=list)
    plugin: str | None = None
    diagnosis: Diagnosis | None = None

    @staticmethod
    def from_json(document: dict[str, Any]) -> Plan:
        known = _known(Plan, document)
        known["memory"] = Memory(**_known(Memory, document.get("memory") or {}))
        known["diagnosis"] = Diagnosis.from_json(document.get("diagnosis"))
        return Plan(**known)


@dataclass(frozen=True)
class Fit:
    status: Status  # It is supported if any device has a plan.
    plans: list[Plan]  # One for each engine and device.
    json: dict[str, Any] = field(repr=False)

    @staticmethod
    def from_json(document: dict[str, Any]) -> Fit:
        return Fit(document["status"], list(map(Plan.from_json, document["plans"])), document)

    @property
    def is_supported(self) -> bool:
        return self.status == "supported"

"""archreg's JSON documents, as typed values."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Any, Literal

Status = Literal["supported", "failed", "undetermined", "unsupported"]


def _known(kind: type, document: dict[str, Any]) -> dict[str, Any]:
    """A later archreg, as a daemon may be, has fields that these classes do not."""
    return {each.name: document[each.name] for each in fields(kind) if each.name in document}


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

    @staticmethod
    def from_json(document: dict[str, Any] | None) -> Diagnosis | None:
        return Diagnosis(**_known(Diagnosis, document)) if document else None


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

    @staticmethod
    def from_json(document: dict[str, Any]) -> Result:
        known = _known(Result, document)
        known["diagnosis"] = Diagnosis.from_json(document["diagnosis"])
        return Result(**known)


@dataclass(frozen=True)
class Model:
    """What a model's files state."""

    path: str | None
    format: str | None
    architectures: list[str]
    model_type: str | None
    notes: list[str]


@dataclass(frozen=True)
class Answer:
    architecture: str | None
    status: Status
    suggestions: list[str]
    diagnosis: Diagnosis | None
    results: list[Result]  # The one that decided the answer is first.
    json: dict[str, Any] = field(repr=False)
    model: Model | None = None  # From `check`.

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
        )

    @property
    def is_supported(self) -> bool:
        return self.status == "supported"

    @property
    def capabilities(self) -> dict[str, Any]:
        """What the engine does not tell is absent."""
        return self.results[0].capabilities if self.results else {}

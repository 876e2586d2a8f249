"""What an adapter gives the worker. An adapter is a file that defines a class `Adapter`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

# Names under which `archreg check` asks for a model by its type: when its config has no
# "architectures", and when the engine knows none of them.
BY_TYPE = "model_type="
UNKNOWN_CLASS_OF_TYPE = "unknown_class_of_type="


class UnrecognisedEngineError(Exception):
    """The engine imports, but its internals are not ones that the adapter can read."""


@dataclass
class Description:
    capabilities: Mapping[str, object] = field(default_factory=dict)
    implementation: str = ""  # "module:class"
    resolved_as: str = ""  # With `via`, for a name that the engine serves indirectly.
    via: str = ""


@dataclass
class Removal:
    last_version: str = ""
    plugin: str = ""


class Engine(Protocol):
    """Constructing it imports the engine."""

    package: str
    formats: Iterable[str]
    variables: Iterable[str]  # Those that the answers depend on.

    version: str
    modules: Mapping[str, str]  # Each listed architecture, and the module that holds it.
    indirect_names: Iterable[str]  # Further names that `describe` might know.
    doubts: Iterable[BaseException]  # Failures that may have kept names out of those two.

    def describe(self, name: str) -> Description | Removal | None:
        """Import what `name` needs. None if the engine does not serve it."""

"""What an adapter gives the worker. docs/adapters.md says how to write one."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from .rehearsal import Rehearsal


class UnrecognisedEngineError(Exception):
    """The engine imports, but its internals are not ones that the adapter can read."""


class DeclinedError(Exception):
    """The engine works, and says that this host will not do."""


@dataclass
class Description:
    capabilities: Mapping[str, object] = field(default_factory=dict)
    implementation: str = ""  # "module:class"
    resolved_as: str = ""  # Set this, with `via`, if some other architecture serves the name.
    via: str = ""


@dataclass
class Removal:
    """An architecture that the engine once had."""

    last_version: str = ""
    plugin: str = ""  # Where it has moved to, if anywhere.


class Engine:
    """The base of an adapter's class `Adapter`, whose constructor imports the engine."""

    version = ""
    # Each listed architecture, and the module that holds it. Those of one module share a fork.
    modules: Mapping[str, str]
    # The engine might serve these too. archreg asks about no name or type that is left out here.
    unlisted_names: Iterable[str] = ()
    types_without_class: Iterable[str] = ()
    types_with_unknown_class: Iterable[str] = ()
    # Those of the unlisted names that checkpoints usually state, for `cache warm` to ask about.
    usual_unlisted_names: Iterable[str] = ()
    # These failures may have kept names out of the lists, so no other name is called unsupported.
    doubts: Iterable[BaseException] = ()
    # Only the engine's own Python code reads the variables that start so.
    own_variables: Collection[str] = ()
    # Names that its import assigns by the GPU, and that no function reads before a model starts.
    values_read_late: Collection[str] = ()

    @classmethod
    def before_import(cls, rehearsal: Rehearsal) -> None:
        """A process that is to rehearse calls this before the constructor, to describe a GPU."""

    def modules_behind(self, name: str) -> tuple[str, ...]:
        """The modules that describing `name` is sure to import. Equal answers share a fork."""
        return (self.modules[name],) if name in self.modules else ()

    def describe(self, name: str) -> Description | Removal | None:
        """Import what `name` needs, and describe it. Give None if the engine does not serve it."""
        raise NotImplementedError("the adapter has no describe()")

    def resolve_type(
        self, model_type: str, has_unknown_class: bool
    ) -> Description | Removal | None:
        """Do the same for a config that names no class, or one that the engine does not know."""
        return None

    def import_for_rehearsals(self) -> None:
        """Import what every rehearsal needs, so that forks of this process can share it."""

    def rehearse(self, rehearsal: Rehearsal) -> None:
        """Run the engine's start-up on a skeleton. An engine that reports no stage cannot."""

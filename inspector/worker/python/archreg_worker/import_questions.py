"""What an engine's import asked about its GPU, and how a fork makes that true of another GPU.

Only one kind of question can be asked again: one whose answer went, through functions that keep
nothing, into an assignment at the top of a module or of a class. Any other needs a new import.
"""

from __future__ import annotations

import ast
import dis
import functools
import inspect
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any

_STORES = frozenset({"STORE_GLOBAL", "STORE_ATTR", "STORE_SUBSCR"})
_STORING_CALLS = frozenset({"setattr", "setdefault", "update", "append", "add"})
_OWN_PACKAGES = ("archreg_worker", "archreg_adapter")
_ABSENT = object()


class NeedsOwnImportError(Exception):
    """The evidence does not show that this process can stand for a fresh one."""


@dataclass(frozen=True)
class _Question:
    functions: tuple[tuple[str, CodeType], ...]  # Those that it came through, with their modules.
    module: str
    line: int


@dataclass(frozen=True)
class _Assignment:
    module: str
    owner: Any  # The module, or a class of it.
    name: str
    expression: CodeType

    def evaluate(self) -> object:
        return eval(self.expression, vars(sys.modules[self.module]), dict(vars(self.owner)))


class ImportQuestions:
    def __init__(self) -> None:
        self.is_importing = False
        self._questions: set[_Question] = set()

    def note(self) -> None:
        """Notes that the caller asks, for the statement that is being imported."""
        if not self.is_importing:
            return
        functions = []
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and frame.f_code.co_flags & inspect.CO_OPTIMIZED:
            if not _module_of(frame).startswith(_OWN_PACKAGES):
                functions.append((_module_of(frame), frame.f_code))
            frame = frame.f_back
        place = (_module_of(frame), frame.f_lineno) if frame else ("", 0)
        self._questions.add(_Question(tuple(functions), *place))

    def note_kept_answer(self) -> None:
        """The caller gives out an answer that cannot be followed."""
        if self.is_importing:
            self._questions.add(_Question((), "", 0))

    def ask_again(self, change_gpu: Callable[[], None], read_late: Collection[str]) -> None:
        """For a fork. Only the names in `read_late` may get another value."""
        assignments = list(map(_assignment_behind, self._questions))
        for each in assignments:
            if each.evaluate() != getattr(each.owner, each.name):
                raise NeedsOwnImportError(f"{each.name} has changed since it was assigned")
        change_gpu()
        for each, value in [(each, each.evaluate()) for each in assignments]:
            if value != getattr(each.owner, each.name):
                if each.name not in read_late:
                    raise NeedsOwnImportError(f"{each.name} differs")
                _rebind(each, value)


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


@functools.cache
def _statements_of(module: str) -> list[ast.stmt]:
    return ast.parse(inspect.getsource(sys.modules[module])).body


def _assignment_behind(question: _Question) -> _Assignment:
    if question.module not in sys.modules or question.module == "__main__":
        raise NeedsOwnImportError("the adapter asked, or a module that did not import")
    for module, code in question.functions:
        if not (_is_undecorated(module, code) and _keeps_nothing(code)):
            raise NeedsOwnImportError(f"{code.co_name} may keep its answer")
    owner: Any = sys.modules[question.module]
    statement = _statement_at(_statements_of(question.module), question.line)
    if isinstance(statement, ast.ClassDef) and not statement.decorator_list:
        owner, statement = vars(owner)[statement.name], _statement_at(statement.body, question.line)
    if isinstance(statement, (ast.Assign, ast.AnnAssign)) and statement.value is not None:
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        if len(targets) == 1 and isinstance(targets[0], ast.Name):
            code = compile(ast.Expression(statement.value), question.module, "eval")
            return _Assignment(question.module, owner, targets[0].id, code)
    raise NeedsOwnImportError(f"line {question.line} of {question.module} is no plain assignment")


def _statement_at(statements: Iterable[ast.stmt], line: int) -> ast.stmt | None:
    found = [each for each in statements if each.lineno <= line <= (each.end_lineno or 0)]
    return found[0] if len(found) == 1 else None


def _is_undecorated(module: str, code: CodeType) -> bool:
    """A cache that is written in C has no frame, and hides all askers but the first."""
    members = vars(sys.modules[module])
    for space in (members, *(vars(each) for each in members.values() if type(each) is type)):
        held = space.get(code.co_name)
        function = held.__func__ if isinstance(held, (classmethod, staticmethod)) else held
        if inspect.isfunction(function) and function.__code__ is code:
            return True
    return False


def _keeps_nothing(code: CodeType) -> bool:
    stores = any(each.opname in _STORES for each in dis.get_instructions(code))
    return not stores and _STORING_CALLS.isdisjoint(code.co_names)


def _run_at_import(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        yield node
        is_function = isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))
        later = getattr(node, "body", ()) if is_function else ()
        yield from _run_at_import(each for each in ast.iter_child_nodes(node) if each not in later)


def _holders_of(name: str, value: object) -> Iterator[str]:
    for module_name, module in list(sys.modules.items()):
        # Not getattr: on a lazy module, that would import things.
        if issubclass(type(module), type(sys)) and (
            object.__getattribute__(module, "__dict__").get(name, _ABSENT) is value
        ):
            yield module_name


def _rebind(assignment: _Assignment, value: object) -> None:
    """Also in the modules that imported the name, unless one has made something of its value."""
    name = assignment.name
    is_global = inspect.ismodule(assignment.owner)
    holders = list(_holders_of(name, getattr(assignment.owner, name))) if is_global else []
    for module in {assignment.module, *holders}:
        for node in _run_at_import(_statements_of(module)):
            is_read = isinstance(getattr(node, "ctx", None), ast.Load)
            if is_read and name in (getattr(node, "id", ""), getattr(node, "attr", "")):
                raise NeedsOwnImportError(f"{module} uses {name} as it is imported")
    for owner in (assignment.owner, *map(sys.modules.__getitem__, holders)):
        setattr(owner, name, value)


questions = ImportQuestions()

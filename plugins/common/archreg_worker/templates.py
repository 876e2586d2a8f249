"""Chat templates are a model's own programs. This bounds them, and sees how they fail."""

from __future__ import annotations

import contextlib
import glob
import importlib
import json
import os
import resource
import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

from .patches import wrap

MOST_SECONDS = 5  # Of CPU time, so that a busy host gives the same answer.
MOST_MEBIBYTES = 512
MOST_CHARACTERS = 1 << 20

# In the order in which transformers prefers them.
_FILES = (
    "chat_template.jinja",
    "additional_chat_templates/*.jinja",
    "chat_template.json",
    "processor_config.json",
    "tokenizer_config.json",
)


class UnboundedTemplateError(ValueError):
    pass


class _OutOfTime(BaseException):
    """Jinja swallows any Exception while it works out a constant."""


@dataclass(frozen=True)
class Failure:
    outcome: str  # As the serving stage reports it.
    message: str
    line: int | None = None


def _run_out_of_time(*_: object) -> NoReturn:
    raise _OutOfTime


@contextlib.contextmanager
def _limits() -> Iterator[None]:
    with open("/proc/self/statm") as figures:
        in_use = int(figures.read().split()[0]) * resource.getpagesize()
    before = resource.getrlimit(resource.RLIMIT_AS)
    limits = (in_use + (MOST_MEBIBYTES << 20), *before)
    handler = signal.signal(signal.SIGVTALRM, _run_out_of_time)
    signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS)
    try:
        lowest = min(each for each in limits if each != resource.RLIM_INFINITY)
        resource.setrlimit(resource.RLIMIT_AS, (lowest, before[1]))
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        resource.setrlimit(resource.RLIMIT_AS, before)
        signal.signal(signal.SIGVTALRM, handler)


def _failure_from(error: Exception) -> Failure:
    jinja: Any = importlib.import_module("jinja2")
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == "<template>"]
    line = error.lineno if isinstance(error, jinja.TemplateSyntaxError) else (None, *lines)[-1]
    # Jinja itself raises only subclasses. This is what a template's raise_exception gives.
    if type(error) is jinja.TemplateError:
        return Failure("refused", str(error), line)
    kind = "" if isinstance(error, jinja.TemplateError) else f"{type(error).__name__}: "
    return Failure("failed", kind + (getattr(error, "message", None) or str(error)), line)


class Watch:
    """What Jinja last did."""

    def __init__(self) -> None:
        self.source: object = None
        self.failure: Failure | None = None
        self.error: Exception | None = None  # What the engine saw of that failure.
        self.rendered: str | None = None
        self._overruns: dict[str, Exception] = {}  # An engine tries a template several times.
        self._is_inside = False

    def forget(self) -> None:
        self.failure = self.error = self.rendered = None

    def _parse(
        self, real: Callable[..., Any], jinja: Any, source: Any, *more: Any, **options: Any
    ) -> Any:
        return self._run(source, lambda: real(jinja, source, *more, **options))

    def _compile(self, real: Any, jinja: Any, source: Any, *more: Any, **options: Any) -> Any:
        template = self._parse(real, jinja, source, *more, **options)
        template.archreg_source = source
        return template

    def _analyse(self, real: Any, tree: Any) -> Any:
        """Jinja works out the constants of the template that was just parsed."""
        return self._run(self.source, lambda: real(tree))

    def _render(self, real: Any, template: Any, *more: Any, **options: Any) -> Any:
        source = getattr(template, "archreg_source", None)
        self.rendered = self._run(source, lambda: real(template, *more, **options))
        return self.rendered

    def _run(self, source: object, step: Callable[[], Any]) -> Any:
        # Only the main thread gets signals, so an adapter renders in that one.
        if self._is_inside or threading.current_thread() is not threading.main_thread():
            return step()
        self.source = source
        if str(source) not in self._overruns:
            self._is_inside = True
            try:
                with _limits():
                    result = step()
                if not isinstance(result, str) or len(result) <= MOST_CHARACTERS:
                    return result
                # A real server gets past this one as it starts, so it gets Jinja's usual kind.
                kind = importlib.import_module("jinja2").TemplateRuntimeError
                overrun = kind(f"it gives more than {MOST_CHARACTERS:,} characters")
            except _OutOfTime:
                overrun = UnboundedTemplateError(f"it takes more than {MOST_SECONDS} s")
            except MemoryError:
                overrun = UnboundedTemplateError(f"it takes more than {MOST_MEBIBYTES} MiB")
            except Exception as error:
                self.failure, self.error = _failure_from(error), error
                raise
            finally:
                self._is_inside = False
            self._overruns[str(source)] = overrun
        self.error = self._overruns[str(source)]
        self.failure = Failure("unbounded", str(self.error))
        # With a MemoryError behind it, this would be taken for a shortage of the host.
        raise self.error


@contextlib.contextmanager
def bounded() -> Iterator[Watch]:
    """Goes around all of an engine's code that may parse or render a chat template."""
    jinja: Any = importlib.import_module("jinja2")
    watch = Watch()
    with contextlib.ExitStack() as patches:
        patches.enter_context(wrap(jinja.Environment, "parse", watch._parse))
        patches.enter_context(wrap(jinja.Environment, "from_string", watch._compile))
        meta = importlib.import_module("jinja2.meta")
        patches.enter_context(wrap(meta, "find_undeclared_variables", watch._analyse))
        patches.enter_context(wrap(jinja.Template, "render", watch._render))
        yield watch


def templates_in(path: str) -> list[object]:
    """Empty for a file that cannot be read, since no engine took a template from it."""
    try:
        with open(path, encoding="utf-8") as file:
            held = json.load(file).get("chat_template") if path.endswith(".json") else file.read()
    except (OSError, ValueError, AttributeError):
        return []
    if isinstance(held, list):
        return [each.get("template") if isinstance(each, dict) else each for each in held]
    return list(held.values()) if isinstance(held, dict) else [] if held is None else [held]


def template_files(*folders: str) -> dict[str, list[object]]:
    """The files of these models or tokenizers that hold chat templates, with those templates."""
    patterns = (os.path.join(glob.escape(folder), name) for folder in folders for name in _FILES)
    held = {path: templates_in(path) for each in patterns for path in sorted(glob.glob(each))}
    return {path: templates for path, templates in held.items() if templates}

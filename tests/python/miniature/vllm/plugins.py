import contextlib
import importlib.metadata
import os


def _call_plugins(group):
    allowed = os.environ.get("VLLM_PLUGINS")
    for distribution in importlib.metadata.distributions():
        for entry in distribution.entry_points:
            if entry.group == group and (allowed is None or entry.name in allowed):
                with contextlib.suppress(ImportError):
                    entry.load()()


def load_general_plugins():
    _call_plugins("vllm.platform_plugins")  # The real one has chosen its platform by then.
    _call_plugins("vllm.general_plugins")

import contextlib
import importlib.metadata
import os


def load_general_plugins():
    allowed = os.environ.get("VLLM_PLUGINS")
    for distribution in importlib.metadata.distributions():
        for entry in distribution.entry_points:
            if entry.group == "vllm.general_plugins" and (allowed is None or entry.name in allowed):
                with contextlib.suppress(ImportError):
                    entry.load()()

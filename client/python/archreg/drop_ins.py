"""What the engines' drop-ins share."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Iterable, Mapping

from .answers import Answer, Diagnosis
from .client import Client
from .errors import printable


def is_turned_off(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("0", "false", "no", "off")


def ask_this_engine(
    kind: str, name: str, environment: Mapping[str, str], variables: Iterable[str] = ()
) -> Answer:
    """Asks the engine in this interpreter, whichever plugins or daemon the settings name."""
    options: dict[str, object] = {"env": list(variables)} if variables else {}
    client = Client(
        environment=environment,
        engines=[f"{kind}={sys.executable}"],
        plugin_dirs=[],
        plugin_files=[],
        server="",
        **options,
    )
    return client.query(name, plugin=kind)


def warn_of(diagnosis: Diagnosis, logger: logging.Logger) -> None:
    text = f"archreg ({diagnosis.cause}): {diagnosis.summary} Fix: {diagnosis.remedy}"
    logger.warning("%s", printable(text))

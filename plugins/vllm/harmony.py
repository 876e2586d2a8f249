"""vLLM renders gpt-oss's chats with a library that downloads its vocabulary on first use."""

from __future__ import annotations

import base64
import os
from typing import Any

from archreg_worker.patches import wrap
from archreg_worker.rehearsal import NotJudgedError, Rehearsal

from .internals import home_of

_FOLDER = "TIKTOKEN_ENCODINGS_BASE"


def _bytes_of_symbols() -> dict[int, int]:
    """A byte-level tokenizer spells the unprintable bytes with the characters from 256 on."""
    others = [byte for byte in range(256) if byte <= 32 or 127 <= byte <= 160 or byte == 173]
    return {256 + index: byte for index, byte in enumerate(others)}


def _write_vocabulary(tokenizer: Any, path: str) -> None:
    added, symbols = set(tokenizer.get_added_vocab().values()), _bytes_of_symbols()
    with open(path, "wb") as file:
        for text, token in sorted(tokenizer.get_vocab().items(), key=lambda entry: entry[1]):
            if token not in added:
                spelt = text.translate(symbols).encode("latin-1", "replace")
                file.write(b"%b %d\n" % (base64.b64encode(spelt), token))


def supply_vocabulary(rehearsal: Rehearsal, tokenizer: Any) -> None:
    """The model's own tokenizer has the same one, as the library's checksum then shows."""

    def load(real: Any, name: object) -> Any:
        if _FOLDER in os.environ:
            return real(name)
        try:
            _write_vocabulary(tokenizer, os.path.join(rehearsal.scratch, "o200k_base.tiktoken"))
            os.environ[_FOLDER] = rehearsal.scratch
            return real(name)
        except (AttributeError, RuntimeError) as error:
            reason = f"it downloads the vocabulary of gpt-oss, unless {_FOLDER} holds that"
            raise NotJudgedError(reason) from error

    wrap(home_of("load_harmony_encoding"), "load_harmony_encoding", load)

"""What happens to tokenizers and stop tokens."""

from __future__ import annotations

import shutil

from .launches import GRANITE, HARMLESS, OLMO, SMOL, UNSEEN, Damages, Launch
from .template_damages import replace_in_template

DAMAGES = damage = Damages()
_MISMATCH = "tokenizer_mismatch"
_VOCABULARY = ("tokenizer.json", "vocab.json", "merges.txt")


def _set_stop_ids(launch: Launch, ids: int | list[int]) -> None:
    for name in ("config.json", "generation_config.json"):
        with launch.edited(name) as config:
            config["eos_token_id"] = ids


def _set_tokenizers_eos(launch: Launch, token: str) -> None:
    launch.remove("special_tokens_map.json")
    with launch.edited("tokenizer_config.json") as config:
        config["eos_token"] = token


def _add_token(launch: Launch, text: str, is_special: bool) -> int:
    """As add_tokens does, with no resize_token_embeddings after it."""
    with launch.edited("tokenizer.json") as tokenizer:
        added = tokenizer["added_tokens"]
        number = 1 + max(*tokenizer["model"]["vocab"].values(), *(each["id"] for each in added))
        token = added[-1] | {"content": text, "special": is_special}
        added.append(token | {"id": number})
    with launch.edited("tokenizer_config.json") as config:
        del token["id"]
        config["added_tokens_decoder"][str(number)] = token
    return int(number)


@damage(_MISMATCH, on=(GRANITE,))
def pad_token_as_eos(launch: Launch) -> None:
    _set_stop_ids(launch, 100256)
    _set_tokenizers_eos(launch, "<|pad|>")


@damage(UNSEEN, on=(OLMO,))
def pad_token_as_eos_of_the_template_too(launch: Launch) -> None:
    """Its template writes eos_token, so the files are those of a model that was trained so."""
    _set_stop_ids(launch, 100277)
    _set_tokenizers_eos(launch, "<|pad|>")


@damage(_MISMATCH)
def unused_token_as_eos(launch: Launch) -> None:
    _set_stop_ids(launch, [0, 3])
    _set_tokenizers_eos(launch, "<repo_name>")


@damage(_MISMATCH)
def generation_config_lost(launch: Launch) -> None:
    """It alone had the end of a turn."""
    _set_stop_ids(launch, 0)
    _set_tokenizers_eos(launch, "<|endoftext|>")
    launch.remove("generation_config.json")


@damage(_MISMATCH)
def new_eos_that_nothing_writes(launch: Launch) -> None:
    _set_stop_ids(launch, _add_token(launch, "</s>", is_special=True))
    _set_tokenizers_eos(launch, "</s>")


@damage(HARMLESS)
def eos_only_in_tokenizer(launch: Launch) -> None:
    _set_stop_ids(launch, 0)


@damage(HARMLESS)
def eos_only_in_generation_config(launch: Launch) -> None:
    _set_stop_ids(launch, 0)
    _set_tokenizers_eos(launch, "<|endoftext|>")
    with launch.edited("generation_config.json") as config:
        config["eos_token_id"] = [0, 2]


@damage(HARMLESS, on=(GRANITE,))
def needless_files_lost(launch: Launch) -> None:
    launch.remove("generation_config.json", "special_tokens_map.json", "vocab.json", "merges.txt")


@damage(HARMLESS)
def pad_token_added(launch: Launch) -> None:
    _add_token(launch, "[PAD]", is_special=True)
    launch.remove("special_tokens_map.json")
    with launch.edited("tokenizer_config.json") as config:
        config["pad_token"] = "[PAD]"


@damage(_MISMATCH, on=(SMOL, GRANITE))
def word_added(launch: Launch) -> None:
    _add_token(launch, "France", is_special=False)


@damage(_MISMATCH)
def phrase_added(launch: Launch) -> None:
    _add_token(launch, "capital of", is_special=False)


@damage(_MISMATCH)
def thinking_token_added(launch: Launch) -> None:
    _add_token(launch, "<think>", is_special=True)
    replace_in_template(launch, "<|im_start|>assistant\n", "<|im_start|>assistant\n<think>")


def _take_tokenizer(launch: Launch, model: str) -> None:
    for name in (*_VOCABULARY, "tokenizer_config.json", "special_tokens_map.json"):
        shutil.copyfile(launch.original.with_name(model) / name, launch.model / name)


@damage(_MISMATCH)
def larger_tokenizer(launch: Launch) -> None:
    _take_tokenizer(launch, OLMO)


@damage(_MISMATCH, on=(GRANITE,))
def smaller_tokenizer(launch: Launch) -> None:
    """Each id has a row, and the template and its stop token come along."""
    _take_tokenizer(launch, SMOL)
    launch.remove("chat_template.jinja")


@damage("invalid_tokenizer")
def tokenizer_cut_short(launch: Launch) -> None:
    path = launch.model / "tokenizer.json"
    path.write_bytes(path.read_bytes()[: 1 << 20])


@damage("missing_file", "invalid_tokenizer", _MISMATCH)
def vocabulary_lost(launch: Launch) -> None:
    launch.remove(*_VOCABULARY)


@damage(HARMLESS)
def only_vocabulary_and_merges(launch: Launch) -> None:
    launch.remove("tokenizer.json")

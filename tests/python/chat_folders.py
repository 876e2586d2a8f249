"""A real chat model with changed templates and tokens, and what the serving stage must say."""

import json

from harness import installed_engine

WRONG = "serves_wrongly"
STARTS = ("supported", None, "")
TURNS = (
    "{% for m in messages %}BODY<|im_start|>{{ m.role }}\n{{ m.content }}END\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def turns(body="", end="<|im_end|>"):
    return TURNS.replace("BODY", body).replace("END", end)


def chat_folder(path, template=None, added=None, special=True, **changes):
    """Each of `changes` is the name of a JSON file, with the keys to set in it."""
    path.mkdir(parents=True)
    base = installed_engine("chat-model")
    if added:
        tokens = json.loads((base / "tokenizer.json").read_text())["added_tokens"]
        token = tokens[0] | {"id": 49152, "content": added, "special": special}
        changes["tokenizer"] = {"added_tokens": [*tokens, token]}
        known = json.loads((base / "tokenizer_config.json").read_text())["added_tokens_decoder"]
        known["49152"] = {key: value for key, value in token.items() if key != "id"}
        changes["tokenizer_config"] = {"added_tokens_decoder": known}
    for file in base.glob("[!.]*"):
        if file.stem in changes:
            value = json.loads(file.read_text()) | changes[file.stem]
            (path / file.name).write_text(json.dumps(value))
        else:
            (path / file.name).symlink_to(file)
    if template is not None:
        (path / "chat_template.jinja").write_text(template)
    return path


def serving_cases(root):
    """By folder. These hold on any engine that renders with transformers."""
    on_system = "{%% if m.role == 'system' %%}%s{%% endif %%}"
    last_is_users = "{% if messages[-1].role != 'user' %}{{ raise_exception('No') }}{% endif %}"
    bad_template = (WRONG, "invalid_template")
    mismatch = (WRONG, "tokenizer_mismatch")
    cases = {
        "sound": ({}, STARTS),
        "completions": ({"tokenizer_config": {"chat_template": None}}, STARTS),
        "no-system-role": (
            {"template": turns(on_system % "{{ raise_exception('No system role') }}")},
            STARTS,
        ),
        "unused-marker": ({"added": "<|unused|>"}, STARTS),
        "plain-text-turns": ({"template": turns(end="\n###")}, STARTS),
        "undefined": (
            {"template": turns("\n{{ m.nothing.more }}")},
            (*bad_template, "chat_template.jinja fails on a plain user message, at its line 2"),
        ),
        "broken-on-system": (
            {"template": turns(on_system % "{{ m.nothing.more }}")},
            (*bad_template, "system message"),
        ),
        "broken-on-answers": (
            {"template": turns(on_system.replace("system", "assistant") % "{{ m.nothing.more }}")},
            (*bad_template, "second turn"),
        ),
        "last-word-refused": (
            {"template": last_is_users + turns(end="<|endoftext|>")},
            (*mismatch, "<|endoftext|> (id 0), but generation stops only at <|im_end|> (id 2)"),
        ),
        "blank": ({"template": "{# later #}"}, (*bad_template, "renders nothing")),
        "other-keys": (
            {"template": turns().replace("m.content", "m.value")},
            (*bad_template, "user's words"),
        ),
        "long": ({"template": "{{ 'a ' * 10 ** 7 }}"}, (*bad_template, "characters")),
        "new-word": ({"added": "frobnicate", "special": False}, (*mismatch, "frobnicate")),
        "new-end": (
            {"added": "<|done|>", "template": turns(end="<|done|>")},
            (*mismatch, "<|done|> (id 49152)"),
        ),
        "end-that-stops-nothing": (
            {"template": turns(end="<|endoftext|>")},
            (*mismatch, "<|endoftext|> (id 0), but generation stops only at <|im_end|> (id 2)"),
        ),
        "other-family": ({"template": turns(end="<|eot_id|>")}, (*mismatch, "no token")),
    }
    return {chat_folder(root / name, **made): right for name, (made, right) in cases.items()}


def unbounded_cases(root):
    """With the words for each. Whether the server starts depends on when it first tries them."""
    endless = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
    return {
        chat_folder(root / "endless", endless): "more than 5 s",
        chat_folder(root / "huge", "{{ 'a' * 10 ** 10 }}"): "more than 512 MiB",
    }

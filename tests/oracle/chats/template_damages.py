"""What happens to chat templates."""

from __future__ import annotations

import json
from pathlib import Path

from .launches import GRANITE, HARMLESS, OLMO, SMOL, Damages, Launch

DAMAGES = damage = Damages()
_BAD = "invalid_template"
_FILE = "chat_template.jinja"

# In the manner of Llama 3, whose markers are mere text to the models here.
HEADERS = (
    "{% for m in messages %}<|start_header_id|>{{ m.role }}<|end_header_id|>\n\n"
    "{{ m.content }}<|eot_id|>{% endfor %}"
    "{% if add_generation_prompt %}<|start_header_id|>assistant<|end_header_id|>\n\n{% endif %}"
)


def template_in(model: Path) -> str:
    if (model / _FILE).exists():
        return (model / _FILE).read_text()
    return str(json.loads((model / "tokenizer_config.json").read_text())["chat_template"])


def set_template(launch: Launch, template: object) -> None:
    if (launch.model / _FILE).exists():
        (launch.model / _FILE).write_text(str(template))
        return
    with launch.edited("tokenizer_config.json") as config:
        config["chat_template"] = template


def replace_in_template(launch: Launch, old: str, new: str) -> None:
    assert old in template_in(launch.model), old
    set_template(launch, template_in(launch.model).replace(old, new))


def _prepend(launch: Launch, text: str) -> None:
    set_template(launch, text + template_in(launch.model))


def cut_short(template: str) -> str:
    return template[: template.rindex("endif")]


@damage(HARMLESS, on=(SMOL, GRANITE, OLMO))
def undamaged(launch: Launch) -> None:
    """As it was published."""


@damage(_BAD, on=(SMOL, GRANITE, OLMO))
def template_cut_short(launch: Launch) -> None:
    set_template(launch, cut_short(template_in(launch.model)))


@damage(_BAD)
def template_with_curly_quotes(launch: Launch) -> None:
    replace_in_template(launch, "'role'", "\u2018role\u2019")


@damage(_BAD)
def template_with_unknown_filter(launch: Launch) -> None:
    replace_in_template(launch, "message['content']", "(message['content'] | strip)")


@damage(_BAD, on=(SMOL, GRANITE))
def template_with_undefined_name(launch: Launch) -> None:
    _prepend(launch, "{{ persona.name + ': ' }}")


@damage(_BAD)
def template_for_sharegpt_keys(launch: Launch) -> None:
    replace_in_template(launch, "message['content']", "message['value']")


@damage(_BAD)
def template_of_spaces(launch: Launch) -> None:
    set_template(launch, "{# to be written #} ")


@damage(_BAD, on=(SMOL, OLMO))
def template_over_wrong_variable(launch: Launch) -> None:
    replace_in_template(launch, "in messages %}", "in conversation %}")


@damage(_BAD)
def template_for_other_roles(launch: Launch) -> None:
    replace_in_template(launch, "in messages %}", "in messages if message.role == 'human' %}")


@damage(_BAD)
def template_of_ollama(launch: Launch) -> None:
    set_template(launch, "{{ if .System }}{{ .System }}{{ end }}<|im_start|>user\n{{ .Prompt }}")


@damage(_BAD)
def template_is_a_format_string(launch: Launch) -> None:
    set_template(launch, "<|im_start|>user\n{prompt}<|im_end|>\n<|im_start|>assistant\n")


@damage(_BAD)
def template_demands_a_system_message(launch: Launch) -> None:
    test = "{% if messages[0].role != 'system' %}"
    _prepend(launch, test + "{{ raise_exception('A system message comes first') }}{% endif %}")


@damage(_BAD)
def template_fails_on_a_system_message(launch: Launch) -> None:
    _prepend(launch, "{% if messages[0].role == 'system' %}{{ messages[0].text + ' ' }}{% endif %}")
    launch.request = "system"


@damage(_BAD)
def template_changes_the_messages(launch: Launch) -> None:
    _prepend(launch, "{% set _ = messages.insert(0, {'role': 'system', 'content': 'Be kind.'}) %}")


@damage(_BAD)
def template_includes_a_file(launch: Launch) -> None:
    _prepend(launch, "{% include 'preamble.jinja' %}")


@damage(_BAD)
def template_without_end(launch: Launch) -> None:
    _prepend(launch, "{% for _ in range(99999) %}" * 3 + "{% endfor %}" * 3)


@damage(_BAD)
def broken_file_beside_sound_config(launch: Launch) -> None:
    (launch.model / _FILE).write_text(cut_short(template_in(launch.model)))


@damage(HARMLESS)
def sound_file_beside_stale_config(launch: Launch) -> None:
    template = template_in(launch.model)
    set_template(launch, cut_short(template))
    (launch.model / _FILE).write_text(template)


@damage(_BAD)
def template_file_is_a_git_pointer(launch: Launch) -> None:
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'5e' * 32}\nsize 368\n"
    (launch.model / _FILE).write_text(pointer)


def _name_templates(launch: Launch, **templates: str) -> None:
    set_template(launch, [{"name": name, "template": text} for name, text in templates.items()])


@damage(HARMLESS)
def named_templates(launch: Launch) -> None:
    _name_templates(launch, default=template_in(launch.model), rag="{{ documents[0].text }}")


@damage(_BAD)
def named_templates_without_default(launch: Launch) -> None:
    _name_templates(launch, chatml=template_in(launch.model), headers=HEADERS)


@damage(_BAD)
def named_template_for_tools_is_broken(launch: Launch) -> None:
    template = template_in(launch.model)
    _name_templates(launch, default=template, tool_use=cut_short(template))
    launch.arguments += ["--enable-auto-tool-choice", "--tool-call-parser", "hermes"]
    launch.request = "tools"


@damage("tokenizer_mismatch", _BAD, on=(SMOL, GRANITE))
def template_of_llama_3(launch: Launch) -> None:
    set_template(launch, HEADERS)


@damage("tokenizer_mismatch", _BAD, on=(GRANITE,))
def template_of_smollm(launch: Launch) -> None:
    set_template(launch, template_in(launch.original.with_name(SMOL)))


@damage(HARMLESS)
def template_with_generation_tags(launch: Launch) -> None:
    replace_in_template(launch, "{{'<|im_start|>' +", "{% generation %}{{'<|im_start|>' +")
    replace_in_template(launch, "{% endfor %}", "{% endgeneration %}{% endfor %}")


@damage(HARMLESS)
def template_with_date_and_trim(launch: Launch) -> None:
    _prepend(launch, "{% set today = strftime_now('%d %b %Y') %}")
    replace_in_template(launch, "message['content']", "(message['content'] | trim)")
    launch.request = "system"


@damage(HARMLESS)
def template_refuses_system_messages(launch: Launch) -> None:
    test = "{% if messages[0].role == 'system' %}"
    _prepend(launch, test + "{{ raise_exception('No system role') }}{% endif %}")


@damage(HARMLESS, on=(GRANITE,))
def completion_model(launch: Launch) -> None:
    launch.remove(_FILE)
    launch.request = "completion"


@damage(HARMLESS)
def flag_replaces_broken_template(launch: Launch) -> None:
    template = template_in(launch.model)
    set_template(launch, cut_short(template))
    launch.arguments += ["--chat-template", launch.write("own.jinja", template)]


@damage(_BAD, "invalid_argument")
def flag_names_broken_template(launch: Launch) -> None:
    broken = cut_short(template_in(launch.model))
    launch.arguments += ["--chat-template", launch.write("own.jinja", broken)]


@damage("missing_file", "invalid_argument", _BAD)
def flag_names_absent_template(launch: Launch) -> None:
    launch.arguments += ["--chat-template", str(launch.folder / "absent.jinja")]

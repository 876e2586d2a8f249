"""What is wrong around a sound model: parsers, middleware, certificates and variables."""

from __future__ import annotations

import shutil
import subprocess

from .launches import GRANITE, HARMLESS, Damages, Launch

DAMAGES = damage = Damages()
_ARGUMENT = "invalid_argument"

_MIDDLEWARE = """
async def stamp(request, call_next):
    response = await call_next(request)
    response.headers["X-Team"] = "search"
    return response
"""


def _ask_for_tools(launch: Launch, parser: str) -> None:
    launch.arguments += ["--enable-auto-tool-choice", "--tool-call-parser", parser]
    launch.request = "tools"


@damage(HARMLESS, on=(GRANITE,))
def tool_parser(launch: Launch) -> None:
    _ask_for_tools(launch, "hermes")


@damage(_ARGUMENT)
def tool_parser_of_mistral(launch: Launch) -> None:
    _ask_for_tools(launch, "mistral")


@damage(_ARGUMENT)
def tool_parser_misspelt(launch: Launch) -> None:
    _ask_for_tools(launch, "hermes2")


@damage("invalid_template", _ARGUMENT)
def tools_without_template(launch: Launch) -> None:
    with launch.edited("tokenizer_config.json") as config:
        del config["chat_template"]
    _ask_for_tools(launch, "hermes")


@damage(_ARGUMENT)
def reasoning_parser_of_deepseek(launch: Launch) -> None:
    launch.arguments += ["--reasoning-parser", "deepseek_r1"]


@damage(_ARGUMENT, "missing_file")
def parser_plugin_absent(launch: Launch) -> None:
    _ask_for_tools(launch, "ours")
    launch.arguments += ["--tool-parser-plugin", str(launch.folder / "our_parser.py")]


def _add_middleware(launch: Launch, source: str, name: str) -> None:
    launch.write("team_hooks.py", source)
    launch.variables["PYTHONPATH"] = str(launch.folder)
    launch.arguments += ["--middleware", f"team_hooks.{name}"]


@damage(HARMLESS)
def middleware(launch: Launch) -> None:
    _add_middleware(launch, _MIDDLEWARE, "stamp")


@damage(_ARGUMENT, "python_error")
def middleware_renamed(launch: Launch) -> None:
    _add_middleware(launch, _MIDDLEWARE, "add_stamp")


@damage("missing_module")
def middleware_lacks_a_package(launch: Launch) -> None:
    _add_middleware(launch, "import team_metrics\n" + _MIDDLEWARE, "stamp")


@damage("missing_module", _ARGUMENT)
def worker_extension_absent(launch: Launch) -> None:
    launch.arguments += ["--worker-extension-cls", "team_rollout.WeightSync"]


def _add_certificate(launch: Launch, key_of: str) -> None:
    # They are kept, because new ones would make each run's cases new.
    for owner in ("server", key_of):
        if not (kept := launch.folder.parent / f"{owner}.crt").exists():
            command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "3650"]
            command += ["-subj", "/CN=oracle", "-addext", "subjectAltName=IP:127.0.0.1"]
            command += ["-out", str(kept), "-keyout", str(kept.with_suffix(".key"))]
            subprocess.run(command, check=True, capture_output=True)
    for flag, name in (("--ssl-certfile", "server.crt"), ("--ssl-keyfile", f"{key_of}.key")):
        launch.arguments += [flag, str(shutil.copy(launch.folder.parent / name, launch.folder))]


@damage(HARMLESS)
def certificate(launch: Launch) -> None:
    _add_certificate(launch, key_of="server")


@damage(_ARGUMENT)
def certificate_with_another_key(launch: Launch) -> None:
    _add_certificate(launch, key_of="other")


@damage("missing_file", _ARGUMENT)
def certificate_without_its_key(launch: Launch) -> None:
    _add_certificate(launch, key_of="server")
    (launch.folder / "server.key").unlink()


@damage("environment", _ARGUMENT)
def port_variable_of_kubernetes(launch: Launch) -> None:
    """A service that is called vllm sets it."""
    launch.variables["VLLM_PORT"] = "tcp://127.0.0.1:8000"


@damage("environment", _ARGUMENT)
def variable_with_a_unit(launch: Launch) -> None:
    launch.variables["VLLM_HTTP_TIMEOUT_KEEP_ALIVE"] = "30s"

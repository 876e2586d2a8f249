"""What is installed and deployed."""

import contextlib
import http.client
import json
import re
import socket
import ssl
import subprocess

import pytest
from harness import ARCHREG, BUILD, EXAMPLE, SOURCE, Sandbox, eventually, installed_engine, program
from rose_models import model

DEPLOY = SOURCE / "tools/deploy"


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    """The .deb's files, under ./usr."""
    program("dpkg-shlibdeps")
    box = Sandbox(tmp_path_factory.mktemp("deb"))
    packed = box.run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", ".")
    assert packed.returncode == 0, packed.stderr
    [box.deb] = box.root.glob("archreg_*.deb")
    assert box.run("dpkg-deb", "--extract", box.deb, ".").returncode == 0
    box.environment["ARCHREG_PLUGIN_DIRS"] = str(box.use_example().parent)
    box.write("model/config.json", json.dumps({"architectures": [EXAMPLE]}))
    return box


def test_the_deb_runs_the_main_job_and_declares_its_libraries(unpacked):
    assert unpacked.run("usr/bin/archreg", "check", "model").returncode == 0
    assert "libssl3" in unpacked.run("dpkg-deb", "--field", unpacked.deb, "Depends").stdout
    code = "import archreg; print(archreg.Client().check('model').status)"
    python = unpacked.run("python3", "-c", code, PYTHONPATH="usr/lib/python3/dist-packages")
    assert python.stdout == "supported\n"


@pytest.mark.parametrize(
    "script",
    [
        "cmake -S $E -B built -DCMAKE_PREFIX_PATH=$PWD/usr && cmake --build built"
        " && built/example_engine model",
        "c++ -std=c++17 $E/engine.cpp $(pkg-config --cflags --libs archreg)"
        " && LD_LIBRARY_PATH=usr/lib ./a.out model",
    ],
    ids=["cmake", "pkg-config"],
)
def test_the_example_engine_builds_against_it(unpacked, script):
    finished = unpacked.run(
        "sh",
        "-c",
        script,
        E="usr/share/doc/archreg/examples/engine",
        PKG_CONFIG_PATH="usr/lib/pkgconfig",
    )
    assert finished.stdout.endswith(f"serving {EXAMPLE} from libexample, with LoRA\n"), (
        finished.stderr
    )


def test_systemd_accepts_the_unit(unpacked):
    unit = (unpacked.root / "usr/lib/systemd/system/archreg.service").read_text()
    path = unpacked.write("archreg.service", unit.replace("=archreg serve", f"={ARCHREG} serve"))
    finished = unpacked.run(program("systemd-analyze"), "verify", "--man=no", path)
    assert (finished.returncode, finished.stderr) == (0, "")


def test_the_man_page_and_completion_know_every_command_and_option(box):
    def complete(*words):
        script = f'. {DEPLOY}/completion.bash; COMP_WORDS=("$0" "$@"); COMP_CWORD=$#; '
        script += '_archreg; echo "${COMPREPLY[@]}"'
        return box.run("bash", "-c", script, ARCHREG, *words).stdout.split()

    assert complete("ch") == ["check"] and complete("cache", "e") == ["explain"]
    assert complete("engines", "") == ["install", "list", "remove"]
    assert complete("cache", "warm", "--plugin-d") == ["--plugin-dir"]
    assert complete("run", "--", "ls", "--j") == []
    page = (DEPLOY / "archreg.1").read_text().replace("\\-", "-")
    options = {option for command in complete("") for option in complete(command, "--")}
    assert options - {"--help"} == set(re.findall(r"^\.BI? (--[a-z-]+)", page, re.M))
    assert all(re.search(rf'^\.B[IR]? "?{command}\b', page, re.M) for command in complete(""))
    assert box.run(program("groff"), "-man", "-ww", "-z", DEPLOY / "archreg.1").stderr == ""


@pytest.fixture
def manifests():
    return list(pytest.importorskip("yaml").safe_load_all((DEPLOY / "kubernetes.yaml").read_text()))


def test_the_manifests_settings_are_valid(box, manifests):
    box.write("config.yaml", manifests[0]["data"]["config.yaml"])
    assert box.json("config", "--config", "config.yaml")["settings"]["listen"] == "0.0.0.0:8421"


def test_the_manifests_gates_rehearse_the_engines_launch_without_a_gpu(orchid, manifests):
    job, pod = (each["spec"]["template"]["spec"] for each in manifests[1:])
    for gate in (*job["containers"], *pod["initContainers"]):
        assert gate["args"] == pod["containers"][0]["args"] and "resources" not in gate
        launch = [ARCHREG, *gate["command"][1:], "orchid", "serve", "rose", "--context", "8192"]
        for config, code in (({}, 0), ({"bytes": 30 << 30}, 1), ({"has_bug": True}, 3)):
            model(orchid, **config)
            assert orchid.run(*launch).returncode == code


def test_the_manifests_three_checks_judge_one_launch_on_one_device(manifests):
    job, pod = (each["spec"]["template"]["spec"] for each in manifests[1:])
    engine, daemon = pod["containers"]
    settings = pytest.importorskip("yaml").safe_load(manifests[0]["data"]["config.yaml"])
    _, _, path, *arguments = engine["args"]
    assert settings["require_models"] == [" ".join([path, "--", *arguments])]

    def shared_memory(container, spec):
        [name] = [at["name"] for at in container["volumeMounts"] if at["mountPath"] == "/dev/shm"]
        return name, next(each["emptyDir"] for each in spec["volumes"] if each["name"] == name)

    devices = set()
    for check, spec in (
        (job["containers"][0], job),
        (pod["initContainers"][0], pod),
        (daemon, pod),
    ):
        devices.add(check["command"][check["command"].index("--device") + 1])
        assert (check["image"], check["env"]) == (engine["image"], engine["env"])
        assert shared_memory(check, spec)[1] == shared_memory(engine, pod)[1]
    assert len(devices) == 1
    assert shared_memory(daemon, pod)[0] != shared_memory(engine, pod)[0]


@contextlib.contextmanager
def api_server(box):
    programs = installed_engine("kubernetes") / "bin"
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        store, peer, port = (each.getsockname()[1] for each in sockets)
    box.run(program("openssl"), "genrsa", "-out", "key", "2048")
    box.write("tokens", "token,admin,admin,system:masters\n")
    commands = [
        f"etcd --listen-client-urls=http://127.0.0.1:{store} "
        f"--advertise-client-urls=http://127.0.0.1:{store} "
        f"--listen-peer-urls=http://127.0.0.1:{peer} --unsafe-no-fsync",
        f"kube-apiserver --etcd-servers=http://127.0.0.1:{store} --bind-address=127.0.0.1 "
        f"--secure-port={port} --advertise-address=127.0.0.1 --endpoint-reconciler-type=none "
        "--cert-dir=certs --token-auth-file=tokens --service-account-key-file=key "
        "--service-account-signing-key-file=key --service-account-issuer=test",
    ]

    def request(method, target, document=None):
        context = ssl.create_default_context(cafile=box.root / "certs/apiserver.crt")
        with contextlib.closing(
            http.client.HTTPSConnection("127.0.0.1", port, context=context)
        ) as connection:
            headers = {"Authorization": "Bearer token", "Content-Type": "application/json"}
            connection.request(method, target, document and json.dumps(document), headers)
            reply = connection.getresponse()
            return reply.status, reply.read()

    def is_up():
        with contextlib.suppress(OSError):
            return request("GET", "/api/v1/namespaces/default")[0] == 200

    with contextlib.ExitStack() as stack:
        log = stack.enter_context((box.root / "log").open("w"))
        for name, *options in map(str.split, commands):
            process = subprocess.Popen(
                [programs / name, *options], cwd=box.root, env={}, stderr=log
            )
            stack.enter_context(process)
            stack.callback(process.kill)
        eventually(is_up, 120)
        yield request


def test_a_real_api_server_accepts_the_manifests(box, manifests):
    with api_server(box) as request:
        for manifest in manifests:
            group = "api/v1" if manifest["apiVersion"] == "v1" else f"apis/{manifest['apiVersion']}"
            target = (
                f"/{group}/namespaces/default/{manifest['kind'].lower()}s?fieldValidation=Strict"
            )
            assert request("POST", target, manifest | {"misspelt": 1})[0] == 400
            status, body = request("POST", target, manifest)
            assert status == 201, body

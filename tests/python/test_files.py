"""`check -f`, from a file to its verdicts, on a miniature engine."""

import json
import sys
import textwrap
import xml.etree.ElementTree as ElementTree

import pytest
from harness import ARCHREG, SOURCE
from local_hub import LocalHub
from rose_models import check, model

sys.path.insert(0, str(SOURCE / "tests"))
from oracle.gguf_families import MAKERS

GUIDE = """
    images:
      - {names: [garden/orchid], tag: '^v([\\d.]+)$|', entry_point: [orchid, serve]}
    set_aside: [--log]
"""
POD = """
    kind: Pod
    metadata: {name: rose}
    spec:
      containers:
        - name: server
          image: garden/orchid:%s
          args: %s
          env: %s
"""
SERVICE = "services:\n  rose:\n    image: garden/orchid:v1.0\n    volumes: [./:/w]\n"
FILES = {
    "pod.yaml": POD % ("v1.0", '[/w/rose, --ranks, "3"]', "[]"),
    "compose.yaml": SERVICE + "    command: >\n      /w/rose\n      --ranks 3\n",
    "start.sh": "#!/bin/sh\nN=3\ndocker run -v .:/w garden/orchid:v1.0 \\\n /w/rose --ranks $N\n",
}


@pytest.fixture
def garden(orchid):
    orchid.write("adapters/orchid/containers.yaml", GUIDE)
    model(orchid)
    return orchid


def pod(box, arguments, *options, tag="v1.0", env=(), **variables):
    entries = [{"name": name, "value": value} for name, value in dict(env).items()]
    box.write("pod.yaml", POD % (tag, json.dumps(arguments), json.dumps(entries)))
    code, answer = check(box, "-f", "pod.yaml", "--mount", "/w=.", *options, **variables)
    [launch] = answer["models"]
    return code, launch


def words_of(launch):
    return f"{launch['diagnosis']['summary']} {launch['diagnosis']['remedy']}"


def test_a_launch_is_judged_where_it_stands(garden):
    code, launch = pod(garden, ["/w/rose", "--log", "/var/log/a"])
    assert (code, launch["verdict"]) == (0, "starts")
    assert launch["source"] == {"file": "pod.yaml", "line": 6, "name": "Pod/rose/server"}
    assert pod(garden, ["/w/rose", "--ranks", "3"])[1]["verdict"] == "refused"
    text = garden.text("check", "-f", "-", "--mount", "/w=.", stdin=FILES["pod.yaml"]).stdout
    assert text.startswith("stdin:6: Pod/rose/server (/w/rose) on orchid 1.0: will not start")


@pytest.mark.parametrize("name", FILES)
def test_a_file_as_users_save_it_gives_the_same_answer(garden, name):
    def answer(content):
        garden.write(name, content)
        [launch] = check(garden, "-f", name, "--mount", "/w=.")[1]["models"]
        return launch["verdict"], launch["launch"], launch["source"]

    text = FILES[name]
    clean = answer(text.encode())
    assert clean[0] == "refused"
    remarked = text.replace("v1.0\n", "v1.0  # it's\n").replace("N=3", 'N=3 # "a') + "# vllm serve"
    for variant in ("\ufeff" + text, text.replace("\n", "\r\n"), remarked, text.rstrip()):
        assert answer(variant.encode()) == clean
    garden.write(name, text.encode("utf-16"))
    assert "UTF-16" in check(garden, "-f", name)[1]["error"]


def test_a_model_out_of_reach_is_not_judged(garden):
    code, launch = pod(garden, [str(garden.root / "rose")])
    assert (code, launch["verdict"]) == (3, "not_judged") and "--mount" in words_of(launch)
    assert pod(garden, ["/w/absent"], "--allow", "not-judged")[0] == 0


@pytest.mark.parametrize(
    ("path", "option", "value"),
    [("own.env", "--mount", "own.env=/dev/null"), ("$DIR/null", "--env", "DIR=/dev")],
)
def test_the_advice_on_absent_settings_leads_to_a_verdict(garden, path, option, value):
    garden.write("s.sh", f". {path}\norchid serve rose")
    code, answer = check(garden, "-f", "s.sh")
    assert code == 3 and f"{option} {value.partition('=')[0]}=" in words_of(answer["models"][0])
    assert check(garden, "-f", "s.sh", option, value)[0] == 0


def test_the_tag_names_the_version(garden):
    for tag, said in (("v2.0", "engines install orchid@2.0"), ("latest", "names no version")):
        code, launch = pod(garden, ["/w/rose"], tag=tag)
        assert (code, launch["results"]) == (3, []) and said in words_of(launch)
        code, launch = pod(garden, ["/w/rose"], "--allow", "other-version", tag=tag)
        assert (code, launch["allowed"]) == (0, ["other-version"])


def test_each_launch_has_its_own_variables(garden):
    adapter = garden.root / "adapters/orchid/adapter.py"
    start = "options = parse(rehearsal.arguments)"
    adapter.write_text(
        adapter.read_text().replace(start, f"{start}; int(os.getenv('ORCHID_N', 0))")
    )
    garden.write(
        "s.sh", "orchid serve rose\nORCHID_N=x orchid serve rose\nORCHID_N=1 orchid serve rose"
    )
    launches = check(garden, "-f", "s.sh", ORCHID_N="y")[1]["models"]
    assert [each["verdict"] for each in launches] == ["starts", "refused", "starts"]


def test_the_file_gives_the_gpu_unless_the_caller_does(garden):
    model(garden, is_gpu_build=True, bytes=30 << 30)
    garden.write("s.sh", "#SBATCH --gres=gpu:l4:1\norchid serve rose")
    assert check(garden, "-f", "s.sh")[1]["models"][0]["diagnosis"]["cause"] == "too_large"
    assert check(garden, "-f", "s.sh", "--device", "H100")[0] == 0
    model(garden, is_gpu_build=True)
    assert "gives the launch no GPU" in words_of(pod(garden, ["/w/rose"])[1])


def test_a_config_maps_file_reaches_the_engine(garden):
    mounted = """
        kind: Pod
        spec:
          volumes: [{name: v, configMap: {name: c}}]
          containers:
            - image: garden/orchid:v1.0
              args: [/w/rose, --template, /t/a]
              volumeMounts: [{name: v, mountPath: /t}]
    """
    garden.write("pod.yaml", mounted)
    for template, verdict in (("fine", "starts"), ("{%", "refused")):
        garden.write(
            "map.yaml", f"kind: ConfigMap\nmetadata: {{name: c}}\ndata: {{a: '{template}'}}"
        )
        answer = check(garden, "-f", "pod.yaml", "map.yaml", "--mount", "/w=.")[1]
        assert answer["models"][0]["verdict"] == verdict


def test_compose_reads_the_files_beside_it(garden):
    garden.write(
        "stack/.env", "\ufeff# The model\r\nexport NAME='rose' \r\nRANKS=${N:-2} # each\r\n"
    )
    garden.write("stack/own.env", 'ORCHID_NOTE="a\nb"\n')
    garden.write(
        "stack/base.yaml", "services: {base: {image: 'garden/orchid:v1.0', volumes: [../:/w]}}"
    )
    garden.write(
        "stack/compose.yaml",
        (
            "services: {a: {extends: {file: base.yaml, service: base}, "
            "env_file: own.env, command: /w/$NAME --ranks $RANKS}}"
        ),
    )
    garden.write("stack/compose.override.yaml", "services: {a: {command: /w/$NAME --ranks 4}}")
    for files, variables, wanted in (
        ([], {}, (0, "2")),
        ([], {"RANKS": "3"}, (3, "3")),
        (["stack/compose.override.yaml"], {}, (0, "4")),
    ):
        code, answer = check(garden, "-f", "stack/compose.yaml", *files, **variables)
        assert [(code, each["launch"]["arguments"][2]) for each in answer["models"]] == [wanted]


def test_a_model_comes_from_the_callers_hub_once(garden, hub):
    hub.add("org/rose", garden.root / "rose")
    assert pod(garden, ["org/rose"])[0] == 0
    for_one = len(hub.requests)
    hub.requests.clear()
    garden.write("s.sh", "for n in {1..30}; do orchid serve org/rose --context $n; done")
    code, answer = check(garden, "-f", "s.sh", "--refresh")
    assert (code, len(answer["models"]), len(hub.requests)) == (0, 30, for_one)
    assert pod(garden, ["/m"], "--mount", "/m=hf://org/rose")[0] == 0
    assert pod(garden, ["org/absent"])[1]["verdict"] == "not_judged"


def test_a_file_runs_nothing_and_sends_the_token_nowhere(garden, hub):
    hub.add("org/rose", garden.root / "rose")
    other = LocalHub()
    mark = garden.root / "mark"
    garden.write("bin/orchid", f"#!/bin/sh\ntouch {mark}").chmod(0o755)
    garden.write("sitecustomize.py", f"open('{mark}', 'w')")
    garden.write(
        "s.sh",
        f"""
        touch {mark}; ./bin/orchid serve rose
        python3 -m orchid.server --model rose
        orchid serve rose --context $(touch {mark})
        PYTHONPATH={garden.root} orchid serve rose
        HF_ENDPOINT={other.url} orchid serve org/rose
        https_proxy={other.url} http_proxy={other.url} orchid serve org/rose
        orchid serve {other.url}/org/rose
        """,
    )
    launches = check(garden, "-f", "s.sh", HF_TOKEN="hf_" + "a" * 30)[1]["models"]
    other.close()
    judged = [each["verdict"] != "not_judged" for each in launches]
    assert judged == [True, True, False, False, False, True, False]
    assert not mark.exists() and not other.requests


@pytest.mark.parametrize("path", ["../keys.env", "link.env", ".git/config", "~/.keys/a"])
@pytest.mark.parametrize(
    "script", [". %s; orchid serve $A", "bash %s; orchid serve x", "orchid serve x --template %s"]
)
def test_a_file_has_nothing_read_outside_the_checkout(garden, path, script):
    for name in ("keys.env", "repo/.git/config", "home/.keys/a"):
        garden.write(name, "A=private; orchid serve private")
    (garden.root / "repo/link.env").symlink_to("../keys.env")
    garden.write("repo/s.sh", script % path)

    def printed(*options):
        line = 'cd repo && "$@"'
        command = [ARCHREG, "check", "--json", "-f", "s.sh", *options]
        return garden.run("sh", "-c", line, "sh", *command, HOME=f"{garden.root}/home").stdout

    text = printed()
    assert "private" not in text and ("bash" in script or "outside the checkout" in text)
    here = path.replace("~", f"{garden.root}/home")
    assert "outside the checkout" not in printed("--mount", f"{here}={here}")


def test_compose_names_an_override_that_it_was_not_given(garden):
    garden.write("compose.yaml", "include: [{path: a.yaml, env_file: own}]")
    garden.write("a.yaml", SERVICE + "    command: /w/rose --ranks ${N:-3}")
    garden.write("own", "N=2")
    garden.write("compose.override.yaml", "services: {}")
    finished = garden.text("check", "-f", "compose.yaml")
    assert finished.returncode == 0 and "compose.override.yaml is not applied" in finished.stderr
    assert garden.text("check", "-f", "compose.yaml", "--strict").returncode == 3


def test_only_the_caller_can_trust_a_models_code(garden):
    adapter = garden.root / "adapters/orchid/adapter.py"
    start = "options = parse(rehearsal.arguments)"
    seen = "options = parse([]); assert not list(folder.glob('*.py'))"
    adapter.write_text(adapter.read_text().replace(start, seen))
    model(garden, auto_map={"AutoModel": "own.Model"})
    garden.write("rose/own.py", "class Model: ...")
    arguments = ["/w/rose", "--trust-remote-code"]
    assert pod(garden, arguments)[1]["results"][0]["rehearsal"]["stages"]["config"] == "passed"
    trusted = pod(garden, arguments, "--trust-remote-code")[1]
    assert trusted["results"][0]["rehearsal"]["stages"]["config"] == "failed"


@pytest.mark.parametrize("value", ["plain", "$(MY_TOKEN)"])
def test_secrets_stay_masked_in_every_report(garden, value):
    arguments = ["/w/rose", "--api-key", "first-of-them", "--typo", value]
    env = {"MY_TOKEN": "second-of-them", "ORCHID_API_KEY": "third-of-them"}
    launch = pod(garden, arguments, "--junit", "j.xml", "--sarif", "s.sarif", env=env)[1]
    finished = garden.text("check", "-f", "pod.yaml", "--mount", "/w=.", "--verbose")
    reports = [json.dumps(launch), finished.stdout + finished.stderr]
    reports += [(garden.root / name).read_text() for name in ("j.xml", "s.sarif")]
    assert all("pod.yaml" in each and "-of-them" not in each for each in reports)
    kept = (each.read_bytes() for each in (garden.root / "cache").rglob("*") if each.is_file())
    assert not any(b"-of-them" in each for each in kept)


def test_a_charts_template_is_found_by_the_charts_name(garden):
    garden.write("deploy/helm/Chart.yaml", "apiVersion: v2\nname: 'chat'\n")
    pod = textwrap.dedent(FILES["pod.yaml"])
    garden.write("out.yaml", f"---\n# Source: chat/templates/pod.yaml{pod}")
    [launch] = check(garden, "-f", "out.yaml")[1]["models"]
    assert launch["source"]["template"] == "deploy/helm/templates/pod.yaml"


def test_reports_name_the_file_and_the_line(garden):
    garden.write("a b/s.sh", "orchid serve rose\n\norchid serve rose --parser '<x>[\x1b]'")
    garden.text("check", "-f", "a b/s.sh", "--junit", "j.xml", "--sarif", "s.sarif")
    cases = ElementTree.parse(garden.root / "j.xml").iter("testcase")
    assert [(each.get("file"), each.get("line"), each[0].tag) for each in cases] == [
        ("a b/s.sh", "1", "system-out"),
        ("a b/s.sh", "3", "failure"),
    ]
    [result] = json.loads((garden.root / "s.sarif").read_text())["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%20b/s.sh"},
        "region": {"startLine": 3},
    }
    assert result["level"] == "error" and "no parser <x>" in result["message"]["text"]


@pytest.mark.parametrize(
    "words",
    [
        "docker run --rm -v .:/w garden/orchid:v1.0 /w/rose --ranks",
        "garden/orchid:v1.0 ./rose --ranks",
        "--model ./rose --ranks",
        "./rose --ranks",
    ],
)
def test_a_containers_launch_may_follow_the_dashes(garden, words):
    codes = [check(garden, "--", *words.split(), ranks)[0] for ranks in "23"]
    assert codes == [0, 3]


def test_so_may_a_shells_with_the_callers_variables(garden):
    garden.write("s.sh", 'exec orchid serve "$1" --ranks ${N:-2}')
    for words in (["sh", "-c", "cd rose && orchid serve . --ranks $N"], ["bash", "s.sh", "rose"]):
        assert [check(garden, "--", *words, N=ranks)[0] for ranks in "23"] == [0, 3]


@pytest.mark.parametrize(
    ("content", "words", "said"),
    [
        ("", ["-f", "x.yaml"], "x.yaml holds no launch"),
        ("kind: Service", ["-f", "x.yaml"], "x.yaml holds no launch"),
        ("a: [", ["-f", "x.yaml"], "x.yaml:1: not valid YAML"),
        (FILES["pod.yaml"], ["x.yaml"], "archreg check -f x.yaml"),
        (FILES["pod.yaml"], ["-f", "x.yaml", "--mount", "/w=absent"], "absent does not exist"),
        ("", ["-f", "absent"], "cannot read absent"),
        ("", ["-f", "."], "is a folder"),
        ("", ["-f", "/dev/zero"], "limit of 32 MiB"),
    ],
)
def test_what_holds_no_launch_exits_2(garden, content, words, said):
    garden.write("x.yaml", content)
    code, answer = check(garden, *words)
    assert code == 2 and said in answer["error"]


def test_a_real_engines_fix_is_in_the_containers_terms(newer):
    newer.write(MAKERS["llama"]())
    newer.box.write(
        "compose.yaml",
        """
        services:
          chat:
            image: ghcr.io/ggml-org/llama.cpp:server-b9222
            volumes: [.:/models]
            environment: {LLAMA_ARG_MODEL: /models/m.gguf}
            command: --ctx-sise 64 --api-key $KEY --log-file /logs/a
        """,
    )
    [launch] = newer.answer("-f", "compose.yaml")["models"]
    assert launch["diagnosis"]["fix"]["command"] == (
        "LLAMA_ARG_MODEL=/models/m.gguf /app/llama-server --ctx-size 64"
        ' --api-key "${API_KEY:?}" --log-file /logs/a'
    )

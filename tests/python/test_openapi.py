"""docs/openapi.yaml, held against the real replies."""

import json
import re
import sys

import pytest
from harness import CRASH_AT_EXIT, EXAMPLE, SOURCE, eventually, on_load
from rose_models import model


def closed(node):
    """The file lets clients accept new fields. Here one that it does not describe is a fault."""
    for schema in node["components"]["schemas"].values():
        if "properties" in schema:
            schema["additionalProperties"] = False
    return node


def test_every_route_is_described_and_replies_as_described(mini, moss, orchid):
    jsonschema, yaml = pytest.importorskip("jsonschema"), pytest.importorskip("yaml")
    document = closed(yaml.safe_load((SOURCE / "docs/openapi.yaml").read_text()))
    source = (SOURCE / "daemon/routes.cpp").read_text()
    assert len(document["paths"]) == len(re.findall(r'Route\{"', source))

    def resolved(node):
        return (
            document["components"][node["$ref"].split("/")[2]][node["$ref"].split("/")[3]]
            if "$ref" in node
            else node
        )

    def verify(path, reply):
        responses = next(iter(document["paths"][path].values()))["responses"]
        assert reply.status >= 400 or str(reply.status) in responses
        described = resolved(responses.get(str(reply.status), responses["default"]))
        assert all(reply.getheader(name) for name in described.get("headers", ()))
        content = described["content"][reply.getheader("Content-Type").split(";")[0]]
        if content:
            schema = content["schema"] | {"components": document["components"]}
            jsonschema.Draft202012Validator(schema).validate(json.loads(reply.body))
        return reply.status

    mini.options += ["--plugin-dir", "plugins"]
    mini.plugin("libexample", code=CRASH_AT_EXIT)
    mini.plugin("libslow", "Slow", on_load('while (access("go", F_OK)) usleep(1000);'))
    mini.model("broken", "import absent")
    one = "/v1/architectures/{name}"
    mini.options += ["--engine", f"orchid={sys.executable}", "--engine", f"moss={sys.executable}"]
    with mini.daemon("--keep-warm") as daemon:
        assert verify(one, daemon.request("/v1/architectures/Slow")) == 503
        assert verify("/readyz", daemon.request("/readyz")) == 503
        mini.write("go")
        eventually(daemon.is_ready)
        for name in (EXAMPLE, "BrokenForCausalLM", "LlamaForRewardModel", "Nope"):
            daemon.answer(name)
            assert verify(one, daemon.request(one.format(name=name))) == 200
        for body in (json.dumps({"architectures": [EXAMPLE]}), "{"):
            assert verify("/v1/check", daemon.request("/v1/check", "POST", body)) == 200
        config = (orchid.root / model(orchid) / "config.json").read_text()
        queued = daemon.control("/v1/check?depth=load&engine=orchid", config)
        assert verify("/v1/check", queued) == 202
        place = queued.getheader("Location")
        eventually(lambda: verify("/v1/checks/{id}", daemon.control(place, method="GET")) == 200)
        broken = "engine=moss&allow=absent-files&argument=--contxt=1&argument=--dtype=fp16"
        fixed = daemon.control(f"/v1/check?depth=load&{broken}", config).getheader("Location")
        eventually(lambda: verify("/v1/checks/{id}", daemon.control(fixed, method="GET")) == 200)
        assert json.loads(daemon.control(fixed, method="GET").body)["diagnosis"]["fix"]

        for path, operations in document["paths"].items():
            [(method, operation)] = operations.items()
            target = path.format(name=EXAMPLE, id=place.split("/")[-1])
            parameters = map(resolved, operation.get("parameters", ()))
            taken = {each["name"] for each in parameters if each["in"] == "query"}
            if taken:
                refusal = daemon.request(f"{target}?unknown", method.upper())
                assert verify(path, refusal) == 400
                assert (
                    set(json.loads(refusal.body)["detail"].split("takes ")[1].split(", ")) == taken
                )
            assert verify(path, daemon.control(target, method=method.upper())) < 300
            assert verify(path, daemon.request(target, "DELETE")) in (401, 405)

"""docs/openapi.yaml, held against the real replies."""

import json
import re

import pytest
from harness import CRASH_AT_EXIT, EXAMPLE, SOURCE, eventually, on_load


def closed(node):
    """The file lets clients accept new fields. Here one that it does not describe is a fault."""
    for schema in node["components"]["schemas"].values():
        if "properties" in schema:
            schema["additionalProperties"] = False
    return node


def test_every_route_is_described_and_replies_as_described(mini):
    jsonschema, yaml = pytest.importorskip("jsonschema"), pytest.importorskip("yaml")
    document = closed(yaml.safe_load((SOURCE / "docs/openapi.yaml").read_text()))
    source = (SOURCE / "registry/server/routes.cpp").read_text()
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
    with mini.daemon() as daemon:
        assert verify(one, daemon.request("/v1/architectures/Slow")) == 503
        assert verify("/readyz", daemon.request("/readyz")) == 503
        mini.write("go")
        eventually(daemon.is_ready)
        for name in (EXAMPLE, "BrokenForCausalLM", "LlamaForRewardModel", "Nope"):
            daemon.answer(name)
            assert verify(one, daemon.request(one.format(name=name))) == 200
        for body in (json.dumps({"architectures": [EXAMPLE]}), "{"):
            assert verify("/v1/check", daemon.request("/v1/check", "POST", body)) == 200

        for path, operations in document["paths"].items():
            [(method, operation)] = operations.items()
            target = path.format(name=EXAMPLE)
            taken = {resolved(each)["name"] for each in operation.get("parameters", ())} - {"name"}
            if taken:
                refusal = daemon.request(f"{target}?unknown", method.upper())
                assert verify(path, refusal) == 400
                assert (
                    set(json.loads(refusal.body)["detail"].split("takes ")[1].split(", ")) == taken
                )
            if method == "post":
                assert verify(path, daemon.control(target)) < 300
            else:
                assert verify(path, daemon.request(target)) == 200
            assert verify(path, daemon.request(target, "DELETE")) in (401, 405)

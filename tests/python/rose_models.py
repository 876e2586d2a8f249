"""Models for `orchid`, the miniature engine in the folder beside this file."""

import json

from harness import ARCHREG
from model_files import weights

TENSORS = {"embed_tokens.weight": [260, 8], "mlp.weight": [16, 8], "lm_head.weight": [260, 8]}
HEADLESS = {name: shape for name, shape in TENSORS.items() if name != "lm_head.weight"}


def model(box, name="rose", shapes=TENSORS, **config):
    config = {"architectures": ["RoseForCausalLM"], "tensors": TENSORS} | config
    box.write(f"{name}/config.json", json.dumps(config))
    box.write(f"{name}/tokenizer.json", "{}")
    if shapes:
        box.write(f"{name}/rose.safetensors", weights(shapes))
    return name


def check(box, *words, **variables):
    finished = box.run(ARCHREG, "check", "--json", *words, **variables)
    return finished.returncode, json.loads(finished.stdout)


def rehearsal_of(answer):
    return answer["results"][0]["rehearsal"]


def importer_of(answer):
    """The process that imported the engine, for a model whose config has `tells_importer`."""
    return int(rehearsal_of(answer)["reasons"]["tokenizer"].split()[-1])

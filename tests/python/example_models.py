"""Writes the models that tools/setup rehearses.

python3 tests/python/example_models.py
"""

from control_models import MAKERS, SOURCE, WIDTH, hugging_face, save


def gguf(path, without=""):
    model = MAKERS["llama"]()
    model.tensors = [each for each in model.tensors if each.name != without]
    return model.write(path.with_suffix(".gguf"))


GROWN = {"model.embed_tokens.weight": [300, WIDTH], "lm_head.weight": [300, WIDTH]}
EXAMPLES = {
    "sound-gguf": gguf,
    "broken-gguf": lambda path: gguf(path, without="blk.1.ffn_down.weight"),
    "sound-huggingface": hugging_face,
    "broken-huggingface": lambda folder: hugging_face(folder, shapes=GROWN),
}

if __name__ == "__main__":
    for name, write_model in EXAMPLES.items():
        save(write_model, SOURCE / f"examples/models/{name}.skeleton")

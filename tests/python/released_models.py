"""The models that the files in tests/compatibility/0.2 were made from, one for each outcome."""

from rose_models import HEADLESS, TENSORS, model


def write_models(box):
    names = [
        model(box, "sound"),
        model(box, "noisy", HEADLESS),
        model(box, "weightless", shapes=None),
        model(box, "unjudged", reads_lost_internals=True),
        model(box, "on-assumed-gpu", is_gpu_build=True),
        model(box, "misshapen", TENSORS | {"mlp.weight": [3, 3]}),
    ]
    box.write("sound/notes.txt", "Any text file was kept then.")
    box.environment["CUDA_VISIBLE_DEVICES"] = ""
    return names

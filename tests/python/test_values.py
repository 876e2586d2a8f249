"""`check --depth values`: which files are read, what is found in them, and what is promised."""

import ctypes
import json
import os
import pty
import random
import select
import signal
import subprocess

import pytest
from harness import ARCHREG, EXAMPLE, SOURCE, eventually, installed_engine
from model_files import header_of
from rose_models import check, model
from valued_models import FLOATS, NAN, bf16, gguf_of, noise, overwrite, safetensors_of

MATRIX = "mlp.down_proj.weight"
SOUND = {"embed_tokens.weight": bf16(260, 64), MATRIX: bf16(64, 256), "norm.weight": bf16(64)}
SPOILT = SOUND | {MATRIX: ("BF16", [64, 256], NAN + noise(2 * 64 * 256 - 2))}


def values(box, *words):
    return check(box, "--depth", "values", *words)


def rose(box, name="rose", tensors=SOUND):
    shapes = {tensor: shape for tensor, (_, shape, _) in tensors.items()}
    model(box, name, shapes=None, tensors=shapes)
    return box.write(f"{name}/rose.safetensors", safetensors_of(tensors))


def folder(box, name, tensors=None):
    """A model for the example plugin, whose rehearsal opens no file."""
    box.write(f"{name}/config.json", json.dumps({"architectures": [EXAMPLE]}))
    return box.write(f"{name}/model.safetensors", safetensors_of(tensors or {}))


def evidence_of(answer):
    assert (answer["verdict"], answer["diagnosis"]["cause"]) == (
        "serves_wrongly",
        "corrupt_weights",
    )
    return answer["diagnosis"]["evidence"]


def test_a_sound_model_starts_and_what_was_read_is_shown(orchid):
    path = rose(orchid)
    code, answer = values(orchid, "rose")
    assert (code, answer["verdict"], answer["depth"]) == (0, "starts", "values")
    assert answer["values"] == answer["results"][0]["values"]
    assert answer["values"] == {
        "complete": True,
        "files": [str(path)],
        "tensors": 3,
        "bytes": 2 * (260 * 64 + 64 * 256 + 64),
        "faults": [],
    }
    assert "ok: read 3 tensors" in orchid.text("check", "--depth", "values", "rose").stdout


def test_values_are_read_anew_though_the_rehearsal_is_cached(orchid):
    path = rose(orchid)
    assert values(orchid, "rose")[0] == 0
    before = path.stat()
    path.write_bytes(safetensors_of(SPOILT))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    code, answer = values(orchid, "rose")
    assert code == 3 and answer["results"][0]["cache"]["hit"]
    assert (evidence_of(answer)["tensor"], evidence_of(answer)["nans"]) == (MATRIX, 1)
    assert "Train again" in answer["diagnosis"]["remedy"]
    assert check(orchid, "rose")[0] == values(orchid, "rose", "--allow", "serves-wrongly")[0] == 0


def test_a_refusal_still_decides(orchid):
    rose(orchid, tensors=SPOILT)
    answer = values(orchid, "rose", "--", "--ranks", "3")[1]
    assert answer["verdict"] == "refused" and len(answer["values"]["faults"]) == 1


def test_each_float_type_has_its_own_nans_and_infinities(example):
    expected = {}
    for dtype, (size, number, nan, infinity) in FLOATS.items():
        for name, special in {"sound": [], "spoilt": [nan, nan, infinity or number]}.items():
            data = b"".join(each.to_bytes(size, "little") for each in [number] * 997 + special)
            folder(example, f"{name}-{dtype}", {MATRIX: (dtype, [len(data) // size], data)})
            expected[f"{name}-{dtype}"] = (2, 1 if infinity else 0) if special else None
    for name, answer in zip(expected, example.json("check", "--depth=values", *expected)["models"]):
        found = evidence_of(answer) if answer["diagnosis"] else None
        assert (found and (found["nans"], found["infinities"])) == expected[name], name
        assert answer["values"]["complete"]


def test_a_value_counts_once_wherever_the_reading_is_cut(example):
    size, cuts = 17 << 20, (256 << 10, 16 << 20)
    path = folder(example, "m", {MATRIX: ("BF16", [size // 2048, 1024], noise(1 << 20) * 17)})
    for offset in (-size, *(cut - 1 for cut in cuts), -2):
        overwrite(path, offset, NAN)
    assert evidence_of(example.json("check", "--depth=values", "m"))["nans"] == 4
    overwrite(path, (15 << 20) - 1, b"\1" + bytes(3 << 19) + b"\1")
    found = evidence_of(example.json("check", "--depth=values", "m"))
    assert (found["offset"], found["length"], found["stretch_count"]) == (15 << 20, 3 << 19, 1)


def test_a_stopped_download_is_named_in_each_shard_that_it_left(example):
    folder(example, "m").unlink()
    packed = {"q_proj.qweight": ("I32", [256, 64], noise(1 << 16))}
    paths = [
        example.write(f"m/model-0000{number}-of-00003.safetensors", safetensors_of(tensors))
        for number, tensors in enumerate((SOUND, SOUND, packed), 1)
    ]
    size = paths[0].stat().st_size
    os.truncate(paths[0], size * 7 // 10)
    os.truncate(paths[0], size)
    overwrite(paths[2], 8192, bytes(8192))
    answer = example.json("check", "--depth=values", "m")
    assert evidence_of(answer)["files"] == [str(paths[0]), str(paths[2])]
    assert "ends in" in answer["diagnosis"]["summary"] and MATRIX in answer["diagnosis"]["summary"]
    assert f"Delete {paths[0].name}, {paths[2].name} and download" in answer["diagnosis"]["remedy"]


def test_what_is_rightly_zero_or_not_finite_raises_no_alarm(example):
    rightful = {
        "attn.mask": ("F16", [32, 32], b"\0\xfc" * 1024),
        "ffw.input_max": ("F32", [], b"\0\0\x80\x7f"),
        "k_proj.weight": ("BF16", [512, 1], NAN * 512),
        "k_proj.weight.quant_state.bitsandbytes__nf4": ("U8", [8], noise(8)),
        "q_proj.g_idx": ("I32", [1024], bytes(4096)),
        "q_proj.qzeros": ("I32", [32, 32], bytes(4096)),
        "q_proj.empty": ("F32", [0, 8], b""),
        "q_proj.lora_B.weight": ("F32", [256, 8], bytes(8192)),
    }
    folder(example, "m", SOUND | rightful)
    finished = example.text("check", "--depth=values", "--strict", "m")
    assert finished.returncode == 0 and "ok: read 10 tensors" in finished.stdout


def test_only_the_files_that_the_launch_loads_count(orchid):
    path = rose(orchid)
    orchid.write("rose/model.safetensors", safetensors_of(SPOILT))
    orchid.write("rose/checkpoint-1/model.safetensors", safetensors_of(SPOILT))
    draft = rose(orchid, "draft", SPOILT)
    code, answer = values(orchid, "rose", "--", "--api-key", "draft")
    assert (code, answer["values"]["files"]) == (0, [str(path)])
    answer = values(orchid, "rose", "--", "--draft", '{"model": "draft"}')[1]
    assert evidence_of(answer)["file"] == str(draft)


def test_what_cannot_be_read_is_not_judged(example):
    folder(example, "new", {MATRIX: ("F8_E3M4", [8], noise(8))})
    folder(example, "bare").unlink()
    folder(example, "pickled").unlink()
    example.write("pickled/pytorch_model.bin", b"PK\3\4" + bytes(60) + b"PK\5\6")
    folder(example, "sound", SOUND)
    example.text("check", "sound", "--save-skeleton", "saved")
    reasons = {
        "new": "has the type F8_E3M4",
        "bare": "holds no weights",
        "pickled": "neither safetensors nor GGUF",
        "saved": "a saved skeleton has none",
        "sound/config.json": "a config has none",
    }
    for name, reason in reasons.items():
        code, answer = values(example, name, *example.options)
        assert (code, answer["verdict"], answer["values"]["complete"]) == (3, "not_judged", False)
        assert reason in answer["diagnosis"]["summary"]
    assert values(example, "new", "--allow", "not-judged", *example.options)[0] == 0
    code, answer = values(example, "sound", "--server", "unix:absent")
    assert code == 2 and "a daemon is sent no weights" in answer["error"]


def test_values_are_judged_beside_plugins_that_have_no_rehearsal(box):
    code = (SOURCE / "plugins/example/example.c").read_text()
    code = code.partition("ARCHREG_REHEARSING_PLUGIN")[0] + "ARCHREG_PLUGIN(describe_example)"
    for name in (EXAMPLE, "Other"):
        flags = [f"-I{SOURCE}/plugins/include", f'-DEXAMPLE_ARCHITECTURE="{name}"']
        box.options += ["--plugin-file", box.library(f"lib{name}.so", code, *flags)]
    folder(box, "sound", SOUND)
    folder(box, "spoilt", SPOILT)
    code, answer = values(box, "sound", *box.options)
    assert (code, answer["values"]["tensors"]) == (0, 3) and "verdict" not in answer
    code, answer = values(box, "spoilt", *box.options)
    assert (code, evidence_of(answer)["tensor"]) == (3, MATRIX)
    shown = box.text("check", "--depth=values", "spoilt").stdout
    assert "serve noise" in shown and "has 1 NaN among its 16,384 values" in shown


def test_values_are_reported_though_no_plugin_reads_the_format(example):
    example.write("m.gguf", gguf_of({"blk.0.ffn_up.weight": (30, [1], NAN)}))
    shown = example.text("check", "--depth=values", "m.gguf")
    assert shown.returncode == 1 and "blk.0.ffn_up.weight in" in shown.stdout


def test_a_model_on_a_hub_is_not_judged(example, hub):
    hub.add("org/m", folder(example, "m", SOUND).parent)
    code, answer = values(example, "hf://org/m", *example.options)
    assert (code, answer["verdict"]) == (3, "not_judged")
    assert "is on a hub" in answer["diagnosis"]["summary"]


def test_a_rehearsed_config_is_not_judged_either(orchid):
    rose(orchid)
    code, answer = values(orchid, "rose/config.json")
    assert (code, answer["verdict"]) == (3, "not_judged")


@pytest.fixture
def long_reading(example):
    """A check of a terabyte of holes, once a terminal shows its progress."""
    path = folder(example, "m")
    path.write_bytes(header_of({"mask": [1 << 40]}))
    os.truncate(path, path.stat().st_size + (1 << 40))
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [ARCHREG, "check", "--depth=values", "--json", "m", *example.options],
        env=example.environment | {"TERM": "xterm"},
        cwd=example.root,
        stdout=subprocess.PIPE,
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            eventually(
                lambda: (
                    select.select([screen], [], [], 0)[0]
                    and b"reading values: " in os.read(screen, 4096)
                )
            )
            yield process, path
        finally:
            process.kill()
    os.close(screen)
    os.close(terminal)


def test_a_file_that_shrinks_is_not_judged(long_reading):
    process, path = long_reading
    os.truncate(path, 4096)
    answer = json.loads(process.communicate(timeout=30)[0])
    assert (process.returncode, answer["verdict"]) == (3, "not_judged")
    assert "shrank while it was being read" in answer["diagnosis"]["summary"]


def test_an_interrupt_ends_the_reading_with_no_answer(long_reading):
    process, _ = long_reading
    process.send_signal(signal.SIGINT)
    assert (process.communicate(timeout=30)[0], process.returncode) == (b"", -signal.SIGINT)


def test_each_ggml_type_is_judged_as_ggml_validates_it(box):
    ggml = ctypes.CDLL(str(installed_engine("llama.cpp-9222") / "lib/libggml-base.so"))
    ggml.ggml_validate_row_data.restype = ctypes.c_bool
    box.use_gguf_plugin()
    source, expected = random.Random(22), {}
    left_out = {9, 28}  # ggml does not validate Q8_1, and it narrows F64 first.
    for kind in (each for each in range(42) if ggml.ggml_blck_size(each) and each not in left_out):
        size, blocks = ggml.ggml_type_size(kind), {True: [], False: []}
        for block in (source.randbytes(size) for _ in range(3000)):
            blocks[ggml.ggml_validate_row_data(kind, block, ctypes.c_size_t(size))].append(block)
        for is_sound, chosen in blocks.items():
            tensor = kind, [ggml.ggml_blck_size(kind) * len(chosen)], b"".join(chosen)
            path = box.write(f"{kind}-{is_sound}.gguf", gguf_of({"blk.0.ffn_up.weight": tensor}))
            expected[path.name] = 0 if is_sound else len(chosen)
    assert sum(map(bool, expected.values())) >= 27
    for name, answer in zip(expected, box.json("check", "--depth=values", *expected)["models"]):
        found = evidence_of(answer) if answer["diagnosis"] else {"nans": 0, "infinities": 0}
        # A few blocks have two scales that are not finite.
        assert expected[name] <= found["nans"] + found["infinities"] <= expected[name] * 1.1, name


SPLIT_WRITER = """
    import gguf, numpy
    for order in gguf.GGUFEndian:
        path = f"{order.name}.gguf"
        writer = gguf.GGUFWriter(path, "llama", endianess=order, split_max_tensors=1)
        # In the other byte order, this number is a NaN.
        numbers = numpy.full((8, 64), 0x3C7E, numpy.uint16).view(numpy.float16)
        writer.add_tensor("blk.0.attn_q.weight", numbers.copy())
        numbers[3, 3] = numpy.inf
        writer.add_tensor("blk.0.attn_k.weight", numbers)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    """


def test_split_ggufs_are_read_in_either_byte_order(box):
    written = box.run(installed_engine("gguf") / "bin/python", box.write("write.py", SPLIT_WRITER))
    assert written.returncode == 0, written.stderr
    box.use_gguf_plugin()
    for order in ("LITTLE", "BIG"):
        found = evidence_of(box.json("check", "--depth=values", f"{order}-00001-of-00002.gguf"))
        assert (found["tensors"], found["nans"], found["infinities"]) == (
            ["blk.0.attn_k.weight"],
            0,
            1,
        )
        assert found["file"].endswith(f"{order}-00002-of-00002.gguf")

"""Fixes and plans on real builds of llama.cpp. extended_fixes.py follows every broken launch."""

import json

import pytest
from fix_cases import follow
from fix_cases_llama_cpp import CASES, LLAMA_8B, LLAMA_70B, chat
from llama_cpp_memory import HOST_BYTES, MIB, fitted_arguments, grown, unfitted_context
from test_gpus import NVML

# Each with the rehearsals that its fix may take.
QUICK = {
    "a slip in a name, b6191": 1,
    "-fa as a switch, b9222": 1,
    "of llama-cpp-python, b9222": 3,
    "a scale as a word, b9222": 1,
    "vLLM's cache type, b6191": 4,
    "a template's name with Jinja, b9222": 1,
    "a file for a template, b6191": 1,
    "a variable that needs a flag, b6191": 1,
    "scores, b9222": 1,
    "weights on one GPU, b6191": 1,
    "an uneven split, b9222": 1,
    "experts, b9222": 1,
    "recurrent state, b6191": 1,
    "past this host, b9222": 1,
    "a new line, b6191": 5,
}


@pytest.mark.parametrize("name", QUICK)
def test_a_broken_launch_gets_a_fix_that_starts(box, name):
    [case] = (each for each in CASES if each.name == name)
    box.environment["ARCHREG_CACHE_DIR"] = str(box.root.parent / "llama.cpp-cache")
    diagnosis = follow(box, case)
    assert diagnosis["search"]["rehearsals"] <= QUICK[name]
    assert "archreg-scratch" not in json.dumps(diagnosis)


def fix_for(build, path, *words, **variables):
    return build.answer(path, *words, **variables)["diagnosis"].get("fix")


def test_a_switch_is_not_taken_for_its_opposite(newer):
    fix = fix_for(newer, chat(newer.box), "--", "--kv-offload", "false", "--no-warm-up")
    assert (fix["arguments"], fix["costs"]) == (["--no-kv-offload", "--no-warmup"], [])


def test_a_file_that_moves_to_its_own_flag_costs_nothing(newer):
    fix = fix_for(newer, chat(newer.box), "--", "--chat-template", "own.jinja")
    assert (fix["arguments"], fix["costs"]) == (["--chat-template-file", "own.jinja"], [])


def test_the_options_are_read_despite_a_variable_that_is_refused(newer):
    fix = fix_for(newer, chat(newer.box), "--", "--treads", "1", LLAMA_ARG_CACHE_TYPE_K="q8")
    assert fix["arguments"] == ["--threads", "1"]
    assert fix["environment"] == {"LLAMA_ARG_CACHE_TYPE_K": "q8_0"}


def test_no_fix_drops_a_file_that_is_served_or_names_an_estimate(build):
    assert fix_for(build, chat(build.box), "--", "--lora", "absent.gguf") is None
    words = ["--device", "L4", "--fix-budget", "0", "--", "-ngl", "99", "-c", "131072"]
    diagnosis = build.answer(LLAMA_8B(build.box), *words)["diagnosis"]
    assert diagnosis["cause"] == "too_large"
    assert not any(letter.isdigit() for letter in diagnosis["remedy"])


@pytest.mark.parametrize("family", ["llama", "gemma3", "jamba"])
def test_a_fix_keeps_the_context_that_llama_fit_params_keeps(newer, family):
    path = newer.write(grown(family, layers=12, hidden=2048, context=2**20))
    margin = ["--fit-target", str(HOST_BYTES // MIB - 512)]
    theirs, _ = fitted_arguments(newer.prefix, path, ["-np", "1", *margin], {})
    budget = ["--memory-budget", f"{512 * MIB + HOST_BYTES % MIB}B"]
    assert unfitted_context(newer, path, budget, ["-np", "1"]) >= theirs > 4096
    [plan] = newer.fit(path, *budget, "--context", str(theirs))
    assert (plan["device"], plan["context_length"]) == ("CPU", theirs)


def test_a_plan_has_the_fewest_gpus_that_hold_all_layers_and_requests(build):
    path = LLAMA_70B(build.box)
    [plan] = build.fit(path, "--device", "L40S", "--context", "8192", "--concurrency", "4")
    assert (plan["devices"], plan["context_length"], plan["kv_tokens"]) == (4, 8192, 32768)
    [result] = build.answer(path, "--device", "L40S", "--refresh", "--", *plan["arguments"])[
        "results"
    ]
    memory = result["rehearsal"]["memory"]
    assert (result["verdict"], memory) == ("starts", plan["memory"])
    assert memory["kv_bytes"] >= 32768 * 80 * 4096 / 4
    fewer = ["--device", "L40S", "--devices", "3", "--fix-budget", "0"]
    assert build.answer(path, *fewer, "--", *plan["arguments"])["verdict"] == "refused"


@pytest.mark.parametrize(("context", "shares"), [(4096, "1"), (65536, "1,1")])
def test_a_plan_takes_no_more_of_this_hosts_gpus_than_it_needs(newer, context, shares):
    box = newer.box
    twins = NVML.replace("9, 0, 80}", "7, 5, 15}")
    box.environment |= {
        "GGML_BACKEND_PATH": str(box.library("libggml-cuda.so", "")),
        "LD_LIBRARY_PATH": str(box.library("driver/libnvidia-ml.so.1", twins).parent),
    }
    [plan] = newer.fit(LLAMA_8B(box), "--context", str(context))
    assert plan["devices"] == len(shares.split(","))
    assert plan["arguments"][-2:] == ["--tensor-split", shares]


def test_a_plan_keeps_the_layers_that_a_short_flag_gives(newer):
    [plan] = newer.fit(LLAMA_8B(newer.box), "--device", "T4", "--", "-ngl", "10")
    assert plan["arguments"] == ["-ngl", "10", "--ctx-size", "131072", "--parallel", "1"]

"""An adapter's patches say when their target is gone, and its stages when the host runs short."""

import errno
import sys
from types import SimpleNamespace

import pytest
from harness import BUILD

sys.path.insert(0, str(BUILD / "lib/archreg/python"))
from archreg_worker import patches
from archreg_worker.rehearsal import ChangedEngineError, NotJudgedError, Rehearsal


class Base:
    def method(self, value):
        return ("method", value)

    @classmethod
    def of_class(cls, value):
        return (cls.__name__, value)

    @staticmethod
    def static(value):
        return ("static", value)


class Loader(Base):
    pass


@pytest.mark.parametrize("name", ["method", "of_class", "static"])
@pytest.mark.parametrize("kind", [Base, Loader, None], ids=["own", "inherited", "object"])
def test_a_hook_gets_the_real_function_until_its_block_ends(kind, name):
    loader = Loader()
    owner = kind or loader
    usual, members = getattr(loader, name)(1), dict(vars(owner))
    with patches.wrap(owner, name, lambda real, *arguments: [real(*arguments)]) as patch:
        with pytest.raises(ChangedEngineError, match=f"does not call .*{name}"):
            patch.require_call()
        assert getattr(loader, name)(1) == [usual]
        patch.require_call()
    assert dict(vars(owner)) == members


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: patches.wrap(Loader, "gone", print),
        lambda: patches.replace(Loader(), "gone", print),
        lambda: patches.silence(errno, "gone"),
        lambda: patches.silence(SimpleNamespace(gone=3), "gone"),
        lambda: patches.assign(Loader, "gone", 1),
        lambda: patches.assign({}, "gone", 1),
        lambda: patches.derive(Loader, {"gone": 1}),
        lambda: patches.home_of("gone", "no_such_module", "errno"),
    ],
)
def test_a_target_that_is_gone_is_named(attempt):
    with pytest.raises(ChangedEngineError, match="gone"):
        attempt()


def test_an_optional_patch_adds_nothing_that_was_absent():
    with patches.silence(Loader, "gone", optional=True):
        assert not hasattr(Loader, "gone")


def states_after(rehearse):
    """The last state that each stage was given."""
    records = []
    request = SimpleNamespace(skeleton="", arguments=(), trusts_remote_code=False, program=None)
    Rehearsal(request, SimpleNamespace(send=lambda *fields: records.append(fields))).run(rehearse)
    return {each[1]: each[2] for each in records if each[0] == "stage"}


def building(action):
    def rehearse(rehearsal):
        with rehearsal.stage("build"):
            action()

    return rehearse


SHORTAGES = [
    *(
        OSError(getattr(errno, name), "")
        for name in ("ENOSPC", "EDQUOT", "ENOMEM", "EMFILE", "ENFILE", "EAGAIN")
    ),
    MemoryError(),
    RuntimeError("can't start new thread"),
    Exception("No space left on device (os error 28)"),
    ImportError("libtorch.so: failed to map segment from shared object"),
]


@pytest.mark.parametrize("shortage", SHORTAGES, ids=repr)
@pytest.mark.parametrize("outer", [ValueError, NotJudgedError])
def test_a_shortage_anywhere_in_the_chain_interrupts(shortage, outer):
    def fail():
        raise outer("the config is bad") from shortage

    assert states_after(building(fail)) == {"build": "interrupted"}


def test_a_call_that_does_not_fit_its_hook_is_no_refusal():
    with patches.replace(Loader, "method", lambda self: None):
        assert states_after(building(lambda: Loader().method(1))) == {"build": "not_judged"}


def test_the_engines_own_error_behind_a_hook_is_a_refusal():
    engine = SimpleNamespace(build=lambda heads: 64 // heads)
    patches.wrap(engine, "build", lambda real, heads: real(heads))
    with pytest.raises(TypeError):
        states_after(building(lambda: engine.build(None)))


def test_a_limit_after_the_last_stage_is_not_lost():
    def rehearse(rehearsal):
        for name in ("config", "tokenizer", "build", "weights"):
            with rehearsal.stage(name):
                pass
        patches.silence(Loader, "gone")

    assert states_after(rehearse)["weights"] == "not_judged"


def test_a_module_is_patched_before_its_own_package_uses_it(tmp_path, monkeypatch):
    package = tmp_path / "eager_engine"
    package.mkdir()
    (package / "__init__.py").write_text("from .devices import KIND as CHOSEN")
    (package / "devices.py").write_text("KIND = 'none'")
    monkeypatch.syspath_prepend(tmp_path)
    finders = list(sys.meta_path)
    for kind in ("early", "late"):
        patches.import_patched(
            "eager_engine.devices", lambda module, kind=kind: patches.assign(module, "KIND", kind)
        )
    engine = sys.modules.pop("eager_engine")
    del sys.modules["eager_engine.devices"]
    assert (engine.CHOSEN, engine.devices.KIND, sys.meta_path) == ("early", "late", finders)

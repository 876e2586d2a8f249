"""What SGLang allocates after its pools, as far as that runs with no kernel and no CUDA graph."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from typing import Any

from archreg_worker.meta_tensors import is_verdict_of
from archreg_worker.patches import replace, silence
from archreg_worker.pytorch.no_storage import torch
from archreg_worker.rehearsal import own_trouble_behind

from .blame import ArgumentError, flag_of
from .counted_rank import CountedRank
from .stages import find

_BACKEND_SETTINGS = ("prefill_attention_backend", "decode_attention_backend", "attention_backend")


def _is_refusal_of_backend(error: Exception) -> bool:
    """The registry's own checks come before any kernel."""
    *_, (frame, _line) = traceback.walk_tb(error.__traceback__)
    is_registrys = frame.f_globals is vars(find("layers.attention.attention_registry"))
    return is_registrys and is_verdict_of("sglang", error)


def _runs_through(step: Callable[[], None]) -> bool:
    try:
        step()
    except Exception as error:
        if own_trouble_behind(error):
            raise
        if _is_refusal_of_backend(error):
            options = find("runtime_context", "get_server_args")()
            given = next((n for n in _BACKEND_SETTINGS if getattr(options, n)), "attention_backend")
            raise ArgumentError(f"{flag_of(given)} is refused: {error}") from error
        return False
    return True


def _attend(layer: Any, query: Any, *_: object, **__: object) -> Any:
    return query.new_empty(query.shape[0], layer.tp_q_head_num * layer.v_head_dim)


class WarmUp:
    """A step that stops short has allocated less than a real one, and never more."""

    def __init__(self, rank: CountedRank) -> None:
        self._scheduler, self._runner = rank.scheduler, rank.runner
        self._context = find("runtime_context")
        ledger, before = rank.ledger, rank.ledger.allocated
        self._ledger = ledger
        chunk = self._context.max_prefill_buffer_tokens()
        chunk = chunk or self._context.get_schedule().max_prefill_tokens
        self.prefill_tokens = min(chunk, self._runner.effective_logical_max_total_num_tokens)
        # Without its graph, a start runs no prefill of that size. The first long prompt does.
        self.is_prefill_captured = False
        self.graph_requests = 0

        _runs_through(self._allocate_logits)
        self.graph_state_bytes = ledger.allocated - before
        self.is_ready = all(
            map(_runs_through, (self._allocate_for_attention, self._allocate_inputs))
        )
        self.buffers_bytes = ledger.allocated - before
        ledger.reset_peak()
        self.is_prefill_counted = self.is_ready and _runs_through(self._prefill)
        self.prefill_bytes = ledger.peak - before - self.buffers_bytes

    def _largest_decode_graph(self) -> int:
        """Its count of requests, or zero if SGLang would capture none."""
        graphs = self._context.get_exec().graph.cuda_graph_config
        is_off = (
            graphs.decode.backend == find("model_executor.cuda_graph_config", "Backend").DISABLED
        )
        is_for_prefill = self._context.get_disagg().disaggregation_mode == "prefill"
        if is_off or is_for_prefill or not self._runner.is_generation:
            return 0
        sizes_of = find("model_executor.model_runner", "get_batch_sizes_to_capture")
        return int(max(sizes_of(self._runner, self._runner.decode_num_tokens_per_req())[0]))

    def _allocate_logits(self) -> None:
        self.graph_requests = self._largest_decode_graph()
        if self.graph_requests:
            kind = find("model_executor.graph_shared_output", "GraphSharedOutput")
            self._runner.graph_shared_output = output = kind.create_for_model_runner(self._runner)
            output.get_logits_buffer(self._runner.model_config.vocab_size, rows=1)

    def _allocate_for_attention(self) -> None:
        self._scheduler.init_all_attention_backends()
        if requests := self.graph_requests:
            tokens = requests * self._runner.decode_num_tokens_per_req()
            before = self._ledger.allocated
            self._runner.attn_backend.init_cuda_graph_state(requests, tokens)
            self.graph_state_bytes += self._ledger.allocated - before

    def _allocate_inputs(self) -> None:
        kind = find("model_executor.runner.eager_runner", "EagerRunner")
        self._eager = kind(self._runner, run_warmup=False)

    def _ask_whether_prefill_is_captured(self) -> None:
        def capture(_: object) -> None:
            sizes = self._context.get_exec().graph.cuda_graph_config.prefill.bs
            self.is_prefill_captured = max(sizes) >= self.prefill_tokens

        setup = find("model_executor.model_runner_components.cuda_graph_setup")
        with replace(setup, "PrefillCudaGraphRunner", capture):
            setup.capture_prefill_graph(model_runner=self._runner, eager_runner=self._eager)

    def _prefill(self) -> None:
        runner, eager = self._runner, self._eager
        self._ask_whether_prefill_is_captured()
        requests = -(-self.prefill_tokens // runner.model_config.context_len)
        length = self.prefill_tokens // requests
        requests = min(requests, runner.req_to_token_pool.size)
        buffers = eager._alloc_dummy_decode_buffers(
            requests, num_tokens_per_req=length, allocate_logits_buffer=False
        )
        # Attention's own kernels work in the buffers that are already counted.
        backend = getattr(runner.attn_backend, "full_attn_backend", runner.attn_backend)
        silence(backend, "init_forward_metadata")
        replace(find("layers.radix_attention", "RadixAttention"), "forward", _attend)
        # With a draft, the dummy batch would be one that verifies a few tokens.
        runner.spec_algorithm = type(runner.spec_algorithm).from_string(None)
        with torch.no_grad():
            eager._dummy_run(
                requests,
                forward_mode_override=find(
                    "model_executor.forward_batch_info", "ForwardMode"
                ).EXTEND,
                buffers=buffers,
                extend_num_tokens_per_req=length,
            )

"""Will this model architecture load here, and if not, exactly why?

>>> answer = archreg.Client(engines=["vllm=/opt/venv/bin/python"]).query("LlamaForCausalLM")
>>> answer.status, answer.capabilities["supports_pp"]
('supported', True)
"""

from .answers import (
    Answer,
    Diagnosis,
    Fit,
    Fix,
    Memory,
    Model,
    Plan,
    Rehearsal,
    Result,
    Search,
    Stages,
    StageState,
    Status,
    Verdict,
)
from .client import Client
from .errors import ArchregError, InspectionError

__all__ = [
    "Answer",
    "ArchregError",
    "Client",
    "Diagnosis",
    "Fit",
    "Fix",
    "InspectionError",
    "Memory",
    "Model",
    "Plan",
    "Rehearsal",
    "Result",
    "Search",
    "StageState",
    "Stages",
    "Status",
    "Verdict",
]

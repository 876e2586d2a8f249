from __future__ import annotations

from .answers import Diagnosis


def printable(text: str) -> str:
    """One line, in which a child's control characters cannot act on a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


class ArchregError(Exception):
    """Wrong settings, or archreg's own trouble. A plugin's failure is an Answer instead."""


# Not a ValueError, which pydantic would reword on its way out of vLLM's configuration.
class InspectionError(RuntimeError):
    """An engine could not inspect an architecture. Its last line is the cause and the remedy."""

    def __init__(self, architecture: str, diagnosis: Diagnosis) -> None:
        super().__init__(architecture, diagnosis)
        self.architecture = architecture
        self.diagnosis = diagnosis

    def __str__(self) -> str:
        diagnosis = self.diagnosis
        evidence = diagnosis.evidence
        native = (
            f"{frame['object']}+{frame['offset']}" for frame in evidence.get("backtrace") or ()
        )
        rows = {
            "signal": [evidence.get("signal")],
            "exception": [evidence.get("exception")],
            "stack": (evidence.get("python_stack") or list(native))[:5],
            "stderr": []
            if "exception" in evidence
            else (evidence.get("stderr") or "").splitlines()[-3:],
            "proof": [evidence.get("proof")],
        }
        lines = [f"{self.architecture} could not be inspected ({diagnosis.cause})."]
        lines += [f"  {label:<10}{text}" for label, texts in rows.items() for text in texts if text]
        lines.append(f"Cause: {diagnosis.summary} Fix: {diagnosis.remedy}")
        return "\n".join(map(printable, lines))

"""An assessment as plain data, for JSON. The manual's page on `assess` lists the keys."""

import math
from typing import Any

from linmem.analysis import data_report
from linmem.analysis.assessment import Assessment
from linmem.analysis.coefficients import coefficients
from linmem.analysis.costs import rung_cost
from linmem.analysis.data_assessment import DataAssessment
from linmem.analysis.ladder import UNITS, Ladder
from linmem.errors import NotApplicableError, expect
from linmem.memory.base import Memory
from linmem.train.rungs import LEARNED

_MOST_COEFFICIENTS = 1_000_000


def report_data(found: Assessment | DataAssessment) -> dict[str, Any]:
    """What `linmem assess --json` prints. A number that is infinite or was not measured is None."""
    if isinstance(found, DataAssessment):
        return data_report.as_json(found)
    expect(found, Assessment, "Give what `assess` or `assess_data` returns.")
    hmm, fit = found.hmm, found.linearization
    entries = {name: _filter(found, name) for name in found.filters}
    entries["linearized"] |= {
        "point": fit.point.tolist(),
        "converged": fit.converged,
        "bound": found.bound._asdict() if found.bound else None,
    }
    entries["alf"] |= {"delta": found.delta, "xi": _finite(found.xi)}
    return {
        "recommendation": found.recommendation,
        "settled": found.settled,
        "answer": {"kind": found.answer.kind, "memory": found.answer.memory},
        "for_model": found.for_model._asdict(),
        "rivals": {
            name: {
                "title": rival.title,
                "lead": _finite(rival.lead.value),
                "lead_stderr": rival.lead.stderr,
                "observations": rival.observations,
                "wins": rival.wins,
            }
            for name, rival in found.rivals.items()
        },
        "model": {
            "states": hmm.n_states,
            "symbols": hmm.family.n_symbols,
            "actions": hmm.n_actions,
            "emission": type(hmm.family).__name__,
        },
        "backbone": {
            "epsilon": found.backbone.epsilon,
            "permutation": found.backbone.is_permutation,
            "successors": found.backbone.successors.tolist(),
        },
        "theorems": {
            name: {"applies": not fault, "reason": fault} for name, fault in found.theorems.items()
        },
        "sampled": {"sequences": found.sampled[0], "length": found.sampled[1]},
        "memories": {name: own for name, own in entries.items() if name not in found.ablations},
        "ablations": {name: entries[name] for name in found.ablations},
        "played": found.played and {"episodes": found.played[0], "length": found.played[1]},
        "baseline": found.comparison.baseline,
        "returns": {
            name: {"value": own.value, "stderr": own.stderr} for name, own in found.returns.items()
        },
        "ladder": found.ladder and _ladder(found, found.ladder),
    }


def _filter(found: Assessment, name: str) -> dict[str, Any]:
    assessed = found.filters[name]
    entry: dict[str, Any] = {"applies": assessed.applies, "reason": assessed.reason}
    for metric, score in ("decoding_error", assessed.decoding_error), ("kl", assessed.kl):
        entry[metric] = _finite(score.value) if score else None
        entry[f"{metric}_stderr"] = score.stderr if score else None
    entry["kl_is_infinite"] = assessed.kl is not None and assessed.kl.value == math.inf
    if given := found.on_sequences.get(name):
        entry["sequences"] = {key: _finite(value) for key, value in given._asdict().items()}
    return entry | found.cost(name)._asdict() | {"coefficients": _coefficients(assessed.filter)}


def _coefficients(memory: Memory | None) -> dict[str, Any] | None:
    if memory is None:
        return None
    try:
        arrays = coefficients(memory)
    except NotApplicableError:
        return None
    if sum(array.size for array in arrays.values()) > _MOST_COEFFICIENTS:
        return None
    return {name: array.tolist() for name, array in arrays.items()}


def _ladder(found: Assessment, ladder: Ladder) -> dict[str, Any]:
    rungs = {}
    for name, (value, stderr, _) in ladder.scores.items():
        kept = _finite(ladder.kept.get(name))
        rungs[name] = {"value": _finite(value), "stderr": stderr, "kept": kept}
        if name in LEARNED:
            rungs[name] |= rung_cost(name, UNITS)._asdict()
        elif name in found.filters:
            rungs[name] |= found.cost(name)._asdict()
    fields = "metric", "keep", "cheapest", "recommendation", "baseline"
    return {name: getattr(ladder, name) for name in fields} | {"rungs": rungs}


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None

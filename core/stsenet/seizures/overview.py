"""What a patient offers a study of seizure prediction, for `stsenet inspect`."""

from typing import Any

import numpy as np

from stsenet.data.ingestion import Outcome
from stsenet.seizures.labels import Labels


def describe_patient(outcome: Outcome, labels: Labels) -> dict[str, Any]:
    """Return what a study would use of a patient and what not, as JSON data. Times are hours on the clock."""
    cohort, shortest_min = outcome.cohort, labels.protocol.shortest_min
    preictal = {lead: labels.sum_hours(labels.select_preictal(lead, shortest_min)) for lead in labels.leads}
    unusable = [
        {
            "what": f"the seizure at {lead.onset / 3600:.2f} h",
            "why": f"has only {60 * hours:.1f} min of preictal time, after a gap or another seizure",
        }
        for lead, hours in preictal.items()
        if lead not in labels.usable_leads
    ]
    leads = {lead.onset for lead in labels.leads}
    return {
        "patient": cohort.name or "all",
        "recordings": len(cohort.entries),
        "channels": ", ".join(cohort.windowing.channels),
        "recorded_hours": round(labels.sum_hours(np.arange(len(outcome.table))), 2),
        "preictal_hours": round(sum(preictal[lead] for lead in labels.usable_leads), 2),
        "interictal_hours": round(labels.sum_hours(labels.interictal), 2),
        "n_seizures": len(cohort.attributes["seizures"]),
        "n_lead_seizures": len(labels.leads),
        "n_folds": outcome.fold_count,
        "no_folds_because": outcome.problem,
        "seizures": [
            {"onset_h": round(onset / 3600, 3), "seconds": round(end - onset, 1), "lead": onset in leads}
            for onset, end in cohort.attributes["seizures"]
        ],
        "annotations": [
            {"text": text, "count": count, "reading": reading}
            for text, count, reading in cohort.attributes["annotations"]
        ],
        "left_out": [*unusable, *cohort.log.describe_exclusions()],
    }

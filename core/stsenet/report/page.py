"""Render a study's documents: one HTML file that works offline, its figures as PDF, and a LaTeX table."""

import base64
import io
import re
import warnings
from collections.abc import Mapping
from itertools import count
from typing import Any

import jinja2
from matplotlib import rc_context
from matplotlib.figure import Figure

from stsenet.report.comparison import draw_cost, draw_forest, draw_units
from stsenet.report.data import describe_data
from stsenet.report.importance import draw_importance
from stsenet.report.latex import format_latex
from stsenet.report.learned import draw_curves, draw_filters, draw_matrices
from stsenet.report.methods import describe_methods, format_configuration, list_citations
from stsenet.report.narrative import Report
from stsenet.report.section import STYLE, Plot, Section


def render_documents(reports: Mapping[str, Report]) -> dict[str, bytes]:
    """Return ``report.html``, ``summary.tex`` and ``figures/*.pdf`` by name. Equal input, equal bytes.

    `reports` holds the whole study under an empty name, and then any data sets.
    """
    study, methods, documents = reports[""].study, describe_methods(reports), {}

    def save_figure(dataset: str, plot: Plot) -> str:
        stem = re.sub(r"[^a-z0-9]+", "-", f"{dataset} {plot.name}".lower()).strip("-")[:100]
        names = (f"figures/{stem}{f'-{number}' * (number > 1)}.pdf" for number in count(1))
        svg = _encode_figure(plot.figure, "svg", {"Date": None, "Creator": None})
        plot.figure.set_layout_engine("none")  # the layout is computed, and that is half the time of saving
        name = next(name for name in names if name not in documents)
        documents[name] = _encode_figure(plot.figure, "pdf", {"CreationDate": None})
        return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()

    environment = jinja2.Environment(loader=jinja2.PackageLoader("stsenet.report", "."), autoescape=True)
    with rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, in its own fonts
        parts = {name: _compose_part(report) for name, report in reports.items()}
        page = environment.get_template("report.html").render(
            parts=parts,
            save_figure=save_figure,
            methods=methods,
            citations=list_citations(study, " ".join(text for _, text in methods)),
            configuration=format_configuration(study),
        )
    tables = parts[""]["tables"] + ([] if study.runs else parts[""]["sections"][0].tables)
    documents |= {"report.html": page.encode(errors="replace")}
    return documents | {"summary.tex": format_latex(tables, len(study.variants)).encode(errors="replace")}


def _compose_part(report: Report) -> dict[str, Any]:
    """Return what the template shows of one report. The one across data sets has only its own sections."""
    (study, evaluation, narrative), tables = report, report.format_tables()
    sections = narrative.list_sections()
    if study.runs:
        sections = [
            Section("Differences", plots=draw_forest(evaluation, evaluation.overall)),
            Section("What the models use", plots=draw_importance(evaluation)),
            Section("Further scores", tables=tables[1:]),
            *sections,
            Section("Score against cost", plots=draw_cost(study, evaluation)),
            Section(f"Scores by {evaluation.unit}", plots=draw_units(evaluation)),
            *describe_data(study),
            Section("Training loss", plots=draw_curves(study)),
            Section("Filters", plots=draw_filters(study)),
            Section("What the head learned", plots=draw_matrices(study)),
        ]
    finding, _, notes = narrative.answer.partition("\n")
    return {"study": study, "finding": finding, "notes": notes, "tables": tables, "sections": sections}


def _encode_figure(figure: Figure, file_format: str, metadata: dict[str, None]) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=file_format, metadata=metadata)
    return buffer.getvalue()

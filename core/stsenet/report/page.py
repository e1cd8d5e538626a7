"""Render a study's documents: one HTML file that works offline, its figures as PDF, and a LaTeX table."""

import base64
import io
import warnings
from collections import Counter
from typing import Any

import jinja2
from matplotlib import rc_context
from matplotlib.figure import Figure

from stsenet.metrics.evaluation import Evaluation
from stsenet.metrics.records import StudyRecord
from stsenet.report.comparison import draw_cost, draw_forest, draw_units
from stsenet.report.data import describe_data
from stsenet.report.importance import draw_importance
from stsenet.report.latex import format_latex
from stsenet.report.learned import draw_curves, draw_filters, draw_matrices
from stsenet.report.methods import describe_methods, format_configuration, list_citations
from stsenet.report.narrative import Narrative
from stsenet.report.section import Section
from stsenet.report.tables import format_table

STYLE: Any = {
    "text.parse_math": False,  # a name with dollar signs stays text
    "svg.fonttype": "none",
    "svg.hashsalt": "stsenet",
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def render_documents(study: StudyRecord, evaluation: Evaluation, narrative: Narrative) -> dict[str, bytes]:
    """Return ``report.html``, ``summary.tex`` and ``figures/*.pdf`` by name. Equal input, equal bytes."""
    methods = describe_methods(study, narrative)
    tables = [format_table(evaluation.overall, layout) for layout in narrative.layouts]
    documents = {"summary.tex": format_latex(tables, len(study.variants)).encode(errors="replace")}
    name_counts: Counter[str] = Counter()

    def save_figure(name: str, figure: Figure) -> str:
        name_counts[name] += 1
        suffix = f"-{name_counts[name]}" if name_counts[name] > 1 else ""
        svg = _encode_figure(figure, "svg", {"Date": None, "Creator": None})
        figure.set_layout_engine("none")  # the layout is computed, and that is half the time of saving
        documents[f"figures/{name}{suffix}.pdf"] = _encode_figure(figure, "pdf", {"CreationDate": None})
        return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()

    environment = jinja2.Environment(loader=jinja2.PackageLoader("stsenet.report", "."), autoescape=True)
    with rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, in its own fonts
        sections = [
            Section("Differences", plots=draw_forest(evaluation)),
            Section("What the models use", plots=draw_importance(evaluation)),
            *narrative.list_sections(),
            Section("Score against cost", plots=draw_cost(study, evaluation)),
            Section(f"Scores by {evaluation.unit}", plots=draw_units(evaluation)),
            *describe_data(study),
            Section("Learning curves", plots=draw_curves(study)),
            Section("Filters", plots=draw_filters(study)),
            Section("What the head learned", plots=draw_matrices(study)),
        ]
        page = environment.get_template("report.html").render(
            study=study,
            answer=narrative.answer,
            tables=tables,
            failed_runs=[run for run in study.runs if run.error],
            sections=[section for section in sections if section.text or section.tables or section.plots],
            save_figure=save_figure,
            methods=methods,
            citations=list_citations(study, methods),
            configuration=format_configuration(study),
        )
    return {"report.html": page.encode(errors="replace"), **documents}


def _encode_figure(figure: Figure, file_format: str, metadata: dict[str, None]) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=file_format, metadata=metadata)
    return buffer.getvalue()

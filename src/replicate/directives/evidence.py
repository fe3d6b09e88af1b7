"""The parts of the book that are made from the run records."""

from collections import Counter
from pathlib import Path

from docutils import nodes
from sphinx.util.docutils import SphinxDirective
from sphinx.util.osutil import relative_uri
from tabulate import tabulate

from replicate.claims.criteria import INCONCLUSIVE, NOT_REPLICATED, REPLICATED, Claim
from replicate.claims.verdicts import Finding, judge_all
from replicate.experiments import CHAPTERS
from replicate.plots.seeds import seed_dots
from replicate.plots.style import as_png, use_style
from replicate.records import Record, read_records
from replicate.sources import Edition

BADGES = {REPLICATED: "success", NOT_REPLICATED: "danger", INCONCLUSIVE: "warning"}


class _FromRecords(SphinxDirective):
    def markdown(self, records: dict[str, Record]) -> str:
        raise NotImplementedError

    def run(self) -> list[nodes.Node]:
        self.env.note_reread()
        records = read_records(Edition(Path(self.env.srcdir)).results)
        return self.parse_text_to_nodes(self.markdown(records))

    def link(self, text: str, page: str, anchor: str) -> str:
        address = relative_uri(f"{self.env.docname}.html", f"{page}.html")
        return f'<a href="{address}#{nodes.make_id(anchor)}">{text}</a>'


class VerdictSummary(_FromRecords):
    """How many claims have each verdict, with links to those that did not replicate."""

    def markdown(self, records: dict[str, Record]) -> str:
        findings, parts = judge_all(records), []
        for verdict, count in Counter(f.verdict for f in findings).most_common():
            claims = [f.claim for f in findings if f.verdict == verdict]
            links = ", ".join(self.link(c.id, "book/claims", c.id) for c in claims)
            named = f" ({links})" if verdict in (NOT_REPLICATED, INCONCLUSIVE) else ""
            parts.append(f"**{count} {verdict}**{named}")
        stale = sum(bool(f.stale) for f in findings)
        warning = f" **Stale results: {stale}.**" if stale else ""
        return f"Of {len(findings)} claims: {'; '.join(parts)}.{warning}"


class ClaimCards(_FromRecords):
    """The claims whose ids start with the argument, each with its criterion and every seed."""

    required_arguments = 1

    def markdown(self, records: dict[str, Record]) -> str:
        findings = [f for f in judge_all(records) if f.claim.id.startswith(self.arguments[0])]
        return "\n\n".join(map(self.card, findings))

    def card(self, finding: Finding) -> str:
        claim = finding.claim
        badge = f"{{bdg-{BADGES.get(finding.verdict, 'info')}}}`{finding.verdict}`"
        stale = f" **Stale:** {finding.stale}." if finding.stale else ""
        parts = [f"{badge} `{claim.id}`{stale}", f"**{claim.statement}**"]
        if claim.test is None:
            parts.append(claim.criterion)
        else:
            parts.append(f"*Criterion.* {claim.criterion}")
            parts += [self.picture(finding)] if finding.measured else []
            parts.append(f"*Result:* {finding.reason}. {self.section(claim)}")
        body = "\n\n".join(parts)
        return f"````{{div}} claim\n:name: {nodes.make_id(claim.id)}\n\n{body}\n````"

    def section(self, claim: Claim) -> str:
        notebook = CHAPTERS[claim.chapter]
        text = f"Chapter {int(notebook[:2])}: {claim.section}"
        return self.link(text, f"notebooks/{notebook}", claim.section)

    def picture(self, finding: Finding) -> str:
        path = Path(self.env.srcdir, "_build/claims", f"{finding.claim.id}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        use_style()
        path.write_bytes(as_png(seed_dots(finding)))
        values = "; ".join(
            f"`{name}` " + ", ".join(f"{value:.3g}" for value in per_seed)
            for name, per_seed in finding.measured.items()
        )
        alt = "A dot for each seed, at the values that the caption lists."
        return f"```{{figure}} /_build/claims/{path.name}\n:alt: {alt}\n\nEach seed: {values}.\n```"


class RunTable(_FromRecords):
    """When, on what and for how long each chapter ran."""

    def markdown(self, records: dict[str, Record]) -> str:
        rows = [
            [
                f"{{doc}}`{int(CHAPTERS[r.chapter][:2])} </notebooks/{CHAPTERS[r.chapter]}>`",
                f"`{r.profile}`, {len(r.seeds)} seeds",
                ", ".join(f"{name} ({source.origin})" for name, source in r.data.items()),
                f"`{r.device}`: {r.hardware}",
                f"{r.started:%Y-%m-%d}",
                f"{r.seconds / 60:.1f}",
            ]
            for r in (records[chapter] for chapter in CHAPTERS if chapter in records)
        ]
        return tabulate(rows, ["Chapter", "Profile", "Data", "Device", "Date", "Minutes"], "github")

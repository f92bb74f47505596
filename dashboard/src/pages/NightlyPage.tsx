import { Link } from "react-router-dom";

import { comparePage, useChoice } from "../address";
import { api } from "../api/client";
import type { Finding, Night } from "../api/schema";
import { Badge } from "../components/Badge";
import { Select } from "../components/controls";
import { Grafana } from "../components/Grafana";
import { Page } from "../components/Page";
import { PAGE, Pager, useOffset } from "../components/Pager";
import { Empty, Loaded } from "../components/States";
import { Table } from "../components/Table";
import type { Draw } from "../figures/drawing";
import { Figure } from "../figures/Figure";
import { lines } from "../figures/lines";
import { looks } from "../figures/palette";
import { count, when } from "../format";
import { distinct } from "../lists";

const TRENDS: Partial<Record<Finding["measure"], string>> = {
  missTime: "Median time of a cache miss, ms",
  meanTime: "Mean time, ms",
  p95Time: "p95 time, ms",
  p99Time: "p99 time, ms",
  time: "Median time, ms",
  bytes: "Bytes a query",
  resolverCpu: "Resolver CPU a query, ms",
  serverCpu: "Server CPU a query, ms",
  verification: "Verification a query, ms",
  roundTrips: "Round trips",
  highestRate: "Highest rate, a second",
};

const DAY_MS = 86_400_000;

export function NightlyPage() {
  const history = api.useQuery("get", "/api/nightly");
  return (
    <Page
      title="Nightly"
      lead="Each night measures two revisions of pqdns on one machine, and judges the newer."
      actions={<Grafana view="nightly" />}
    >
      <Loaded query={history}>
        {({ nights, unreadable }) => (
          <>
            {unreadable > 0 && (
              <p className="notice warn">{count(unreadable, "line")} could not be read.</p>
            )}
            {nights.length ? (
              <>
                <Trend nights={nights} />
                <Nights nights={nights} />
              </>
            ) : (
              <Empty title="No night has been recorded">
                <p>
                  Run <code>ci/nightly</code> with this service's folder of runs.
                </p>
              </Empty>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Trend({ nights }: { nights: Night[] }) {
  const [shown, show] = useChoice("show", ["ratio", "value"]);
  const findings = nights.flatMap((night) => night.findings);
  const cells = distinct(findings.map((finding) => finding.cell));
  const measures = Object.entries(TRENDS).filter(([measure]) =>
    findings.some((finding) => finding.measure === measure && finding[shown] != null),
  );
  const ratio = shown === "ratio";
  // With a day on each side, even a single night has dates on its axis.
  const times = nights.map((night) => Date.parse(night.time));
  const domain = [new Date(Math.min(...times) - DAY_MS), new Date(Math.max(...times) + DAY_MS)];
  const draw: Draw = (palette) => {
    const look = looks(cells, palette);
    const series = (measure: string) =>
      cells.map((cell) => ({
        look: look(cell),
        points: nights.map((night) => {
          const found = night.findings.find((f) => f.cell === cell && f.measure === measure);
          const trouble = found?.verdict === "worse" ? "worse" : undefined;
          return { x: new Date(night.time), y: found?.[shown], trouble };
        }),
      }));
    return {
      legend: cells.map(look),
      panels: measures.map(([measure, title]) =>
        lines(series(measure), palette, {
          title: ratio ? title.replace(/,.*/, "") : title,
          height: 240,
          x: { type: "time", label: null, domain },
          y: { label: null, ticks: 4, zero: !ratio },
          reference: ratio ? 1 : undefined,
        }),
      ),
    };
  };
  const options = [
    ["ratio", "Ratio to that night's baseline"],
    ["value", "Measured value"],
  ] as const;
  return (
    <Figure
      title={ratio ? "Each night against its baseline" : "Each night's figures"}
      draw={draw}
      notes={[
        "A ring marks a finding that failed the gate.",
        ...(ratio ? [] : ["Values depend on the night's machine; ratios much less."]),
      ]}
      controls={<Select name="Show" value={shown} options={options} onChange={show} />}
    />
  );
}

const verdict = (night: Night) => (night.passed ? "passed" : "regressed");

function remarks({ findings, notes }: Night): string {
  const doubtful = findings.filter(({ verdict }) => verdict === "worse" || verdict === "unsure");
  const named = ({ measure }: Finding) =>
    TRENDS[measure]?.replace(/,.*/, "").replace(/^./, (first) => first.toLowerCase()) ??
    measure.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
  const told = doubtful.map(
    (f) => `${f.cell}: ${named(f)} ${f.verdict}${f.detail && ` (${f.detail})`}`,
  );
  return [...told, ...notes].join("; ");
}

function Nights({ nights }: { nights: Night[] }) {
  const offset = useOffset();
  return (
    <>
      <Table
        title="Nights"
        rows={nights.toReversed().slice(offset, offset + PAGE)}
        columns={[
          {
            header: "When",
            text: (night) => night.time,
            show: (night) => (
              <Link to={comparePage([night.baselineRun, night.run])}>{when(night.time)}</Link>
            ),
          },
          { header: "Baseline", text: (night) => night.baselineRevision.slice(0, 12) },
          { header: "Revision", text: (night) => night.revision.slice(0, 12) },
          { header: "Verdict", text: verdict, show: (night) => <Badge kind={verdict(night)} /> },
          { header: "Findings", text: remarks, prose: true, optional: true },
        ]}
      />
      <Pager total={nights.length} />
    </>
  );
}

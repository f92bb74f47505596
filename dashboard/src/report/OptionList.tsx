/** A report's options, each with its bill and the cells behind it. */

import { Link } from "react-router-dom";

import { cellPage, useAddress } from "../address";
import type { Estimate, Option, Recommendation, Replayed, Search } from "../api/schema";
import { Badge } from "../components/Badge";
import { Scrolling } from "../components/Card";
import { Facts } from "../components/Page";
import { bytes, duration, fixed, MISSING, percent, whole, type Maybe } from "../format";
import { PROTECTS } from "../run/cells";

const MATURITY = { today: "deployable today", draft: "a draft", research: "research" };

/** A few minutes of measuring are good for two digits, as in the written report. */
function rough(value: number): string {
  if (value !== 0 && Math.abs(value) < 0.01) return "under 0.01";
  return Math.abs(value) >= 10 ? whole(value) : String(Number(value.toPrecision(2)));
}

const ranged = (estimate: Estimate | null, show: (value: number) => string, unit: string) =>
  estimate && (
    <>
      {show(estimate.value)}
      {unit}{" "}
      <small>
        ({show(estimate.low)} to {show(estimate.high)})
      </small>
    </>
  );

const wait = (option: Option) => ranged(option.addedP95Ms, fixed, " ms");
const failures = (option: Option) => ranged(option.failedPercent, rough, "%");
const megabytes = (value: number) => bytes(value * 1e6);

const COSTS: [string, (option: Option) => Maybe, (value: number) => string][] = [
  ["Signed zone", (option) => option.zoneMb, megabytes],
  ["A server's memory", (option) => option.memoryMb, megabytes],
  [
    "Signing, on one core",
    (option) => option.signingSeconds,
    (s) => (s < 10 ? `${rough(s)} s` : duration(s)),
  ],
  ["Mbit/s", (option) => option.load?.mbitPerSecond, rough],
  ["TCP connections/s", (option) => option.load?.connectionsPerSecond, rough],
  ["Server cores", (option) => option.load?.cores.value, rough],
];

/** Beside today's. */
export function Bill({ option, ranking }: { option: Option; ranking: Recommendation }) {
  const today = ranking.options.find(({ id }) => id === ranking.today && id !== option.id);
  const costs = COSTS.flatMap(([name, of, show]): Parameters<typeof Facts>[0]["facts"] => {
    const [own, now] = [of(option), today && of(today)];
    const value = own != null && (
      <>
        {show(own)} {now != null && <small>(today {show(now)})</small>}
      </>
    );
    return value ? [[name, value]] : [];
  });
  return (
    <div className="bill">
      <Facts
        facts={
          option.addedP95Ms
            ? [
                ["Added wait, p95", wait(option)],
                ["More look-ups failing", failures(option)],
                ...costs,
              ]
            : costs
        }
      />
      {option.load && (
        <p className="notes">
          The servers' load is extrapolated to {whole(ranking.queriesPerSecond)} queries a second.
        </p>
      )}
    </div>
  );
}

interface Props {
  name: string;
  options: Option[];
  ranking: Recommendation;
  search: Search | undefined;
}

/** The one that is open is in the URL, so the way back from its evidence leads to it. */
export function OptionList({ name, options, ranking, search }: Props) {
  const [params, change] = useAddress();
  return (
    <ol className="options" aria-label={name}>
      {options.map((option) => {
        const { id, rank, meetsLimits, breaks, tooClose, needs } = option;
        const open = params.get("option") === id;
        const tied = options.some((other) => other.id !== id && other.rank === rank);
        const cells = search?.cells.filter((cell) => option.cells.includes(cell.id)) ?? [];
        return (
          <li key={id}>
            <span className="rank">
              {rank ?? MISSING}
              {rank && tied && <small>tied</small>}
            </span>
            <div>
              <h3>
                <button aria-expanded={open} onClick={() => change({ option: open ? null : id })}>
                  {option.name}
                </button>
              </h3>
              <div className="row">
                {meetsLimits && !tooClose.length && <Badge kind="ok" text="meets your limits" />}
                {breaks.length > 0 && <Badge kind="failed" text="breaks your limits" />}
                {tooClose.length > 0 && <Badge kind="unknown" text="close to a limit" />}
                {id === ranking.today && <Badge kind="in use" />}
                <Badge kind={MATURITY[option.deployable]} />
                <Badge kind={`protects ${PROTECTS[option.protection]}`} />
              </div>
              {option.addedP95Ms && !open && id !== ranking.today && (
                <p>
                  Adds {wait(option)} at p95; {failures(option)} more look-ups fail.
                </p>
              )}
              {(open || !meetsLimits) && <p className="muted">{option.reasons.join(" ")}</p>}
              {open && (
                <div className="stack opened">
                  {needs.length > 0 && <p>It needs {needs.join("; ")}.</p>}
                  <Bill option={option} ranking={ranking} />
                  {search && cells.length > 0 && (
                    <Evidence name={`Replays of ${option.name}`} cells={cells} search={search} />
                  )}
                </div>
              )}
            </div>
          </li>
        );
      })}
    </ol>
  );
}

/** Beside today's on the same paths, if that was in the same run. */
function packetsOf(own: Replayed, { cells, today }: Search): string {
  const [run = "", cell = ""] = own.id.split("/");
  const other = cells.find(
    ({ id, option, resolver }) =>
      id !== own.id && id.startsWith(`${run}/`) && option === today && resolver === own.resolver,
  );
  const query = new URLSearchParams(other && { beside: other.id.slice(run.length + 1) });
  if (own.failed === own.lookups) query.set("pick", "failed");
  return `${cellPage(run, cell)}?${query.toString()}`;
}

function Evidence({ name, cells, search }: { name: string; cells: Replayed[]; search: Search }) {
  return (
    <Scrolling name={name}>
      <table>
        <thead>
          <tr>
            <th scope="col">Replay</th>
            {["Look-ups", "Failed", "p95, ms", "Truncated"].map((header) => (
              <th key={header} scope="col" className="number">
                {header}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {cells.map((own) => {
            const { id, resolver, draw, status, reason } = own;
            const figures = [
              whole(own.lookups),
              whole(own.failed),
              whole(own.p95Ms),
              percent(own.truncatedShare),
            ];
            return (
              <tr key={id} className={status}>
                <td className="prose">
                  <Link to={packetsOf(own, search)}>
                    {search.resolvers[resolver] ?? resolver},{" "}
                    {draw ? `paths ${draw}` : "without TCP"}
                  </Link>{" "}
                  {status !== "ok" && <Badge kind={status} />} {status !== "ok" && reason}
                </td>
                {figures.map((text, n) => (
                  <td key={n} className="number">
                    {status === "ok" ? text : MISSING}
                  </td>
                ))}
              </tr>
            );
          })}
        </tbody>
      </table>
    </Scrolling>
  );
}

import { useAddress, useChoice } from "../address";
import { api, explain, link, refusedWith } from "../api/client";
import type { PacketSequence, Arrow } from "../api/schema";
import { Select } from "../components/controls";
import { Empty, Failure, Loaded } from "../components/States";
import { figures, Table } from "../components/Table";
import { Figure } from "../figures/Figure";
import { count, fixed, ms, whole } from "../format";
import { Rerun } from "../run/Actions";
import { caveatNotes, nameOf, withFallbacks, type Cell } from "../run/cells";
import { drawSequences, dropped } from "./sequence";

const PICKS = {
  median: "median query",
  miss: "median query that asked a server",
  slowest: "slowest query",
  fastest: "fastest query",
  failed: "first failed query",
};

type Pick = keyof typeof PICKS;

/** A replay's median query is often a cache hit, with no packet to any server. */
const offered = (cell: Cell): [Pick, ...Pick[]] =>
  cell.load
    ? ["miss", "median", "slowest", "fastest", "failed"]
    : ["median", "slowest", "fastest", "failed"];

function usePicked(cell: Cell | undefined, pick: Pick) {
  const path = { id: cell?.run ?? "", cell: cell?.id ?? "" };
  return api.useQuery(
    "get",
    "/api/runs/{id}/cells/{cell}/ladder",
    { params: { path, query: { pick } } },
    { enabled: !!cell },
  );
}

function titled(cell: Cell, sequence: PacketSequence) {
  const { latencyMs, answered, rcode, error } = sequence.query;
  const outcome = answered ? `${ms(latencyMs)} ms` : `failed, ${error ?? rcode ?? "no answer"}`;
  return { title: `${withFallbacks(cell)}: ${outcome}`, sequence: withoutIdleClose(sequence) };
}

/** A kept connection may close seconds after its query, which would flatten all the rest. */
function withoutIdleClose(sequence: PacketSequence): PacketSequence {
  const idle = ({ kind }: Arrow) => kind === "close" || kind === "ack";
  const busy = sequence.packets.filter((packet) => !idle(packet));
  const limit = 3 * Math.max(0, ...busy.map((packet) => packet.deliveredMs ?? packet.sentMs));
  return { ...sequence, packets: sequence.packets.filter((p) => !idle(p) || p.sentMs <= limit) };
}

export function Packets({ cell, cells }: { cell: Cell; cells: Cell[] }) {
  const [params, change] = useAddress();
  const [pick] = useChoice("pick", offered(cell));
  // As ROUND.QUERY
  const exact = /^(\d+)\.(\d+)$/.exec(params.get("query") ?? "");
  const others = cells.filter((each) => each.id !== cell.id && each.status === "ok");
  const other = others.find((each) => each.id === params.get("beside"));
  const path = {
    id: cell.run,
    cell: cell.id,
    round: Number(exact?.[1]),
    query: Number(exact?.[2]),
  };
  const chosen = api.useQuery(
    "get",
    "/api/runs/{id}/cells/{cell}/rounds/{round}/queries/{query}/ladder",
    { params: { path } },
    { enabled: !!exact },
  );
  const picked = usePicked(exact ? undefined : cell, pick);
  const ours = exact ? chosen : picked;
  // A cell that works has no failed query to show, and one that does not has no other kind.
  const theirPick = !other?.answered
    ? "failed"
    : pick === "failed" && !other.failed
      ? offered(other)[0]
      : pick;
  const theirs = usePicked(other, theirPick);
  const which = exact ? `query ${path.query} of round ${path.round}` : `the ${PICKS[pick]}`;
  const picks = offered(cell).map((each) => [each, PICKS[each].replace(/ query$/, "")] as const);
  return (
    <>
      <div className="controls">
        <Select
          name="Query"
          value={exact ? "" : pick}
          options={exact ? [["", which], ...picks] : picks}
          onChange={(next) => change({ pick: next, query: null })}
        />
        {others.length > 0 && (
          <Select
            name="Beside"
            value={other?.id ?? ""}
            options={[["", "no other cell"], ...others.map((c) => [c.id, nameOf(c)] as const)]}
            onChange={(id) => change({ beside: id || null })}
          />
        )}
      </div>
      {other && theirs.error && <Failure error={`${nameOf(other)}: ${explain(theirs.error)}`} />}
      {refusedWith(ours.error, 404) ? (
        <Empty title="No packets to show">{explain(ours.error)}</Empty>
      ) : (
        <Loaded query={ours}>
          {(sequence) => {
            const beside = other && theirs.data ? [titled(other, theirs.data)] : [];
            const sequences = [titled(cell, sequence), ...beside];
            const omitted = sequences.filter((each) => each.sequence.omitted);
            return (
              <>
                <Figure
                  title={`Packets of ${which}`}
                  draw={drawSequences(sequences)}
                  notes={[
                    "Time runs down from the client's query. Sizes include IP headers, and packets that leave together share a label.",
                    ...(beside.length && (exact || theirPick !== pick)
                      ? [`The second is its cell's ${PICKS[theirPick]}.`]
                      : []),
                    ...omitted.map(
                      ({ title, sequence }) =>
                        `${title}: ${count(sequence.omitted, "later packet")} not shown.`,
                    ),
                    ...caveatNotes(other ? [cell, other] : [cell]),
                  ]}
                />
                <PacketTable cell={cell} sequence={sequence} />
              </>
            );
          }}
        </Loaded>
      )}
    </>
  );
}

function PacketTable({ cell, sequence }: { cell: Cell; sequence: PacketSequence }) {
  const path = { id: cell.run, cell: cell.id };
  const { round, query, name, qtype } = sequence.query;
  const detail = api.useQuery("get", "/api/runs/{id}/cells/{cell}", { params: { path } });
  const pcap = "/api/runs/{id}/cells/{cell}/rounds/{round}/queries/{query}/pcap";
  const exact = (value: number | null | undefined) => fixed(value, 2);
  return (
    <Table<Arrow>
      title={`Each packet of ${name} ${qtype}`}
      rows={sequence.packets}
      rowClass={(packet) => (dropped(packet) ? "error" : undefined)}
      columns={[
        figures("Sent, ms", (packet) => packet.sentMs, exact),
        figures("Arrived, ms", (packet) => packet.deliveredMs, exact),
        { header: "From", text: (packet) => packet.src },
        { header: "To", text: (packet) => packet.dst },
        { header: "Protocol", text: (packet) => packet.protocol.toUpperCase() },
        { header: "What", text: (packet) => (packet.retry ? "retry: " : "") + packet.label },
        figures("Bytes", (packet) => packet.bytes, whole),
        { header: "Fate", text: (packet) => packet.fate },
      ]}
    >
      <Loaded query={detail}>
        {({ captured }) => (
          <div className="row">
            {captured.includes(round) ? (
              <a className="button" href={link(pcap, { ...path, round, query })} download>
                Download its pcap
              </a>
            ) : (
              <Rerun id={cell.run} name="Run again, keeping pcaps" capture />
            )}
            <span className="muted">
              Query {query} of round {round}.
              {!captured.includes(round) && " This run kept no pcap."}
            </span>
          </div>
        )}
      </Loaded>
    </Table>
  );
}

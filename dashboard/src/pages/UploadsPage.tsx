import { useState } from "react";
import { Link } from "react-router-dom";
import { stringify } from "yaml";

import { api, byId } from "../api/client";
import type { Upload } from "../api/schema";
import { Card } from "../components/Card";
import { Confirm } from "../components/controls";
import { Page } from "../components/Page";
import { Empty, Failure, Loaded } from "../components/States";
import { bytes, count, duration, when, whole } from "../format";
import { UploadButton } from "../launch/InputChooser";

export function UploadsPage() {
  const uploads = api.useQuery("get", "/api/uploads");
  const limit = api.useQuery("get", "/api/info").data?.limits.uploadBytes;
  const [anonymize, setAnonymize] = useState(false);
  const [origin, setOrigin] = useState("");
  const most = limit ? ` Each may be up to ${whole(limit / 2 ** 20)} MiB.` : "";
  return (
    <Page title="Uploads" lead={`Your own traffic and zones, for runs and studies to use.${most}`}>
      <div className="tiles halves">
        <Card title="Traffic">
          <p className="muted grow">A pcap or pcapng capture, or a list of queries or names.</p>
          <label>
            <input
              type="checkbox"
              checked={anonymize}
              onChange={({ target }) => setAnonymize(target.checked)}
            />{" "}
            Anonymise its names
          </label>
          <div className="row">
            <UploadButton kind="traffic" options={{ anonymize }} />
          </div>
        </Card>
        <Card title="Zones">
          <p className="muted grow">A zone file, signed or not. Each cell signs its own copy.</p>
          <label>
            Origin, if the file has none{" "}
            <input value={origin} onChange={({ target }) => setOrigin(target.value)} />
          </label>
          <div className="row">
            <UploadButton kind="zone" options={{ origin: origin.trim() || undefined }} />
          </div>
        </Card>
      </div>
      <Loaded query={uploads}>
        {(all) =>
          all.length ? (
            <Card title="Stored">
              <ul className="listing">
                {all.map((upload) => (
                  <Stored key={upload.id} upload={upload} />
                ))}
              </ul>
            </Card>
          ) : (
            <Empty title="Nothing has been uploaded" />
          )
        }
      </Loaded>
    </Page>
  );
}

/** The form, filled with a scenario that uses the upload. */
function scenarioPage({ kind, name, reference, origin }: Upload): string {
  const level = ["root", "tld"][origin?.split(".").filter(Boolean).length ?? 2] ?? "sld";
  const own =
    kind === "traffic"
      ? { workload: { traffic: reference } }
      : { zones: { [level]: { file: reference, origin: origin ?? undefined } } };
  const yaml = stringify({
    name: kind === "traffic" ? "my-traffic" : "my-zone",
    description: `What would post-quantum signatures cost with ${name}?`,
    network: { delay: "10ms" },
    ...own,
    matrix: { algorithm: ["ecdsa-p256", "ml-dsa-44"] },
  });
  return `/launch/edit#${new URLSearchParams({ yaml }).toString()}`;
}

function Stored({ upload }: { upload: Upload }) {
  const remove = api.useMutation("delete", "/api/uploads/{id}");
  const { traffic } = upload;
  const facts = traffic
    ? [
        count(traffic.queries, "query", "queries"),
        count(traffic.names, "name"),
        count(traffic.clients, "client"),
        duration(traffic.durationNs / 1e9),
        `${whole(traffic.skipped)} skipped`,
      ]
    : [`zone ${upload.origin ?? ""}`];
  return (
    <li>
      <div>
        <strong>{upload.name}</strong>
        <p className="muted">{[...facts, bytes(upload.bytes), when(upload.created)].join(" · ")}</p>
        {upload.warnings.map((warning) => (
          <p key={warning} className="notice warn">
            {warning}
          </p>
        ))}
        <Failure error={remove.error} />
      </div>
      <div>
        <Link className="button" to={scenarioPage(upload)}>
          {traffic ? "Replay it" : "Run with it"}
        </Link>
        <Confirm name="Delete" onConfirm={() => remove.mutate(byId(upload.id))}>
          Delete {upload.name}? Finished runs keep their results, and their own copy of it.
        </Confirm>
      </div>
    </li>
  );
}

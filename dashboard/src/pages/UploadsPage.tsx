import { api } from "../api/client";
import { Card } from "../components/Card";
import { Page } from "../components/Page";
import { Empty, Loaded } from "../components/States";
import { whole } from "../format";
import { Stored } from "../uploads/Stored";
import { UploadButton } from "../uploads/UploadButton";

export function UploadsPage() {
  const uploads = api.useQuery("get", "/api/uploads");
  const limit = api.useQuery("get", "/api/info").data?.limits.uploadBytes;
  const most = limit ? ` Each may be up to ${whole(limit / 2 ** 20)} MiB.` : "";
  return (
    <Page
      title="Uploads"
      lead={`Your own traffic, zones and paths, for runs and studies to use.${most}`}
    >
      <div className="tiles halves">
        <Card title="Traffic">
          <p className="muted">
            A capture, dnstap, a query log, or a list of queries or names. Choose all the files of a
            rotated one together.
          </p>
          <div className="row">
            <UploadButton kind="traffic" />
          </div>
        </Card>
        <Card title="Zones">
          <p className="muted">A zone file, signed or not. Each cell signs its own copy.</p>
          <div className="row">
            <UploadButton kind="zone" />
          </div>
        </Card>
        <Card title="Paths">
          <p className="muted">
            A table of the round trips that you measured to name servers, with a column such as
            rtt_ms.
          </p>
          <div className="row">
            <UploadButton kind="paths" />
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

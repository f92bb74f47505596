import { Link } from "react-router-dom";

import { api } from "../api/client";
import { Page } from "../components/Page";
import { Loaded } from "../components/States";
import { useChoices } from "../launch/choices";
import { REPORT, ReportForm } from "../report/ReportForm";
import { Shipped } from "../run/Shipped";
import { Unavailable } from "../studies/form";
import { StudyList, useStudies } from "../studies/StudyList";

const SAMPLE = "builtin:company";
const RECENT = 3;

export function HomePage() {
  const kinds = api.useQuery("get", "/api/study-kinds");
  const choices = useChoices();
  const reports = useStudies().data?.filter(({ kind }) => kind === REPORT) ?? [];
  const kind = kinds.data?.find(({ name }) => name === REPORT);
  return (
    <Page
      title="What should you deploy?"
      lead="Give your zone and your limits. pqdns tries post-quantum algorithms and transports on real resolvers, and says which to choose and what it will cost."
      actions={
        <Link className="button" to="/launch">
          Ask another question
        </Link>
      }
    >
      {reports.length > 0 && (
        <StudyList title="Recent reports" studies={reports.slice(0, RECENT)} />
      )}
      <Loaded query={kinds}>
        {() =>
          kind?.unavailable ? (
            <Unavailable kind={kind} />
          ) : (
            <Loaded query={choices}>
              {({ zones }) =>
                kind && (
                  <ReportForm
                    kind={kind}
                    options={zones.includes(SAMPLE) ? { zone: SAMPLE } : {}}
                  />
                )
              }
            </Loaded>
          )
        }
      </Loaded>
      <Shipped />
    </Page>
  );
}

import { Link } from "react-router-dom";

import { api, isActive } from "../api/client";
import { Badge } from "../components/Badge";
import { Card } from "../components/Card";
import { Page } from "../components/Page";
import { Empty, Loaded } from "../components/States";
import { began } from "../run/names";
import { optionsInWords } from "../studies/options";

export function StudiesPage() {
  const kinds = api.useQuery("get", "/api/study-kinds");
  const studies = api.useQuery("get", "/api/studies", undefined, {
    refetchInterval: ({ state }) => state.data?.some((study) => isActive(study.state)) && 1500,
  });
  return (
    <Page
      title="Studies"
      lead="Questions about the algorithms themselves, and about your own zone."
    >
      <Loaded query={kinds}>
        {(all) => (
          <div className="tiles">
            {all.map(({ name, title, description }) => (
              <Link key={name} className="card" to={`/studies/new/${name}`}>
                <h2>{title}</h2>
                <p>{description}</p>
              </Link>
            ))}
          </div>
        )}
      </Loaded>
      <Loaded query={studies}>
        {(all) =>
          all.length ? (
            <Card title="Earlier studies">
              <ul className="listing">
                {all.map((study) => (
                  <li key={study.id}>
                    <div>
                      <Link to={`/studies/${study.id}`}>{study.name}</Link>
                      <p className="muted">{study.reason ?? optionsInWords(study)}</p>
                    </div>
                    <div>
                      <Badge kind={study.state} />
                      <p className="muted">{began(study, all)}</p>
                    </div>
                  </li>
                ))}
              </ul>
            </Card>
          ) : (
            <Empty title="No study has been run" />
          )
        }
      </Loaded>
    </Page>
  );
}

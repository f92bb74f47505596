import { Link } from "react-router-dom";

import { api } from "../api/client";
import { Page } from "../components/Page";
import { Empty, Loaded } from "../components/States";
import { StudyList, useStudies } from "../studies/StudyList";

export function StudiesPage() {
  const kinds = api.useQuery("get", "/api/study-kinds");
  const studies = useStudies();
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
            <StudyList title="Earlier studies" studies={all} />
          ) : (
            <Empty title="No study has been run" />
          )
        }
      </Loaded>
    </Page>
  );
}

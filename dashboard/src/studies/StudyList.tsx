import { Link } from "react-router-dom";

import { studyPage } from "../address";
import { api, isActive } from "../api/client";
import type { StudySummary } from "../api/schema";
import { Badge } from "../components/Badge";
import { Card } from "../components/Card";
import { began } from "../run/names";
import { optionsInWords } from "./options";

export const useStudies = () =>
  api.useQuery("get", "/api/studies", undefined, {
    refetchInterval: ({ state }) => state.data?.some((study) => isActive(study.state)) && 1500,
  });

export function StudyList({ title, studies }: { title: string; studies: StudySummary[] }) {
  return (
    <Card title={title}>
      <ul className="listing">
        {studies.map((study) => (
          <li key={study.id}>
            <div>
              <Link to={studyPage(study.id)}>{study.name}</Link>
              <p className="muted">{study.reason ?? optionsInWords(study)}</p>
            </div>
            <div>
              <Badge kind={study.state} />
              <p className="muted">{began(study, studies)}</p>
            </div>
          </li>
        ))}
      </ul>
    </Card>
  );
}

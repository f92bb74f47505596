import { useParams } from "react-router-dom";

import { useAddress } from "../address";
import { api, byId } from "../api/client";
import { Page } from "../components/Page";
import { Empty, Loaded } from "../components/States";
import { REPORT, ReportForm } from "../report/ReportForm";
import { StudyForm, Unavailable } from "../studies/form";

/** It starts from the options of the URL's `study`, if it has one. */
export function NewStudyPage() {
  const { kind: name } = useParams();
  const kinds = api.useQuery("get", "/api/study-kinds");
  const kind = kinds.data?.find((each) => each.name === name);
  const copied = useAddress()[0].get("study");
  const earlier = api.useQuery("get", "/api/studies/{id}", byId(copied ?? ""), {
    enabled: !!copied,
  });
  const Form = name === REPORT ? ReportForm : StudyForm;
  const form = (options: object) =>
    !kind ? (
      <Empty title="No study has that name" />
    ) : kind.unavailable ? (
      <Unavailable kind={kind} />
    ) : (
      <Form key={`${kind.name} ${copied}`} kind={kind} options={options} />
    );
  return (
    <Page
      title={kind?.title ?? "New study"}
      parent={["Studies", "/studies"]}
      lead={kind?.description}
    >
      <Loaded query={kinds}>
        {() =>
          copied ? <Loaded query={earlier}>{({ options }) => form(options)}</Loaded> : form({})
        }
      </Loaded>
    </Page>
  );
}

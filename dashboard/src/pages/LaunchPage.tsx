import { useEffect, useState } from "react";
import { useLocation } from "react-router-dom";

import { useAddress } from "../address";
import { api, byId } from "../api/client";
import { Page } from "../components/Page";
import { Empty, Loaded } from "../components/States";
import { useChoices } from "../launch/choices";
import { Editor } from "../launch/Editor";

const BLANK = `name: my-question
rounds: 3
network: {delay: 10ms}
workload: {queries: 20}
matrix:
  algorithm: [ecdsa-p256, ml-dsa-44]
  transport: [tcp-fresh, arrf]
`;

/** Differs for each visit. The router's key alone is the same for every link that is pasted. */
function useVisit(): string {
  const { key, search, hash } = useLocation();
  const [moves, setMoves] = useState(0);
  useEffect(() => {
    const moved = () => setMoves((before) => before + 1);
    addEventListener("popstate", moved);
    return () => removeEventListener("popstate", moved);
  }, []);
  return [key, search, hash, moves].join(" ");
}

/** It starts from the URL's `#yaml`, `run`, `upload` or `scenario`, in that order. */
export function LaunchPage() {
  const [params] = useAddress();
  const visit = useVisit();
  const written = new URLSearchParams(useLocation().hash.slice(1)).get("yaml");
  const [run, upload, shipped] = ["run", "upload", "scenario"].map((key) => params.get(key));
  const choices = useChoices();
  const scenarios = api.useQuery("get", "/api/scenarios");
  const setup = api.useQuery("get", "/api/runs/{id}/setup", byId(run ?? ""), { enabled: !!run });
  const first = api.useQuery("get", "/api/uploads/{id}/scenario", byId(upload ?? ""), {
    enabled: !!upload && written === null,
    staleTime: Infinity,
  });
  const editor = (start: string | undefined) =>
    start === undefined ? (
      <Empty title="No shipped scenario has that name" />
    ) : (
      <Loaded query={choices}>{(all) => <Editor key={visit} start={start} choices={all} />}</Loaded>
    );
  return (
    <Page title="New run" parent={["Scenarios", "/launch"]}>
      {written !== null || !(run ?? upload ?? shipped) ? (
        editor(written ?? BLANK)
      ) : run ? (
        <Loaded query={setup}>{({ yaml }) => editor(yaml)}</Loaded>
      ) : upload ? (
        <Loaded query={first}>{({ yaml }) => editor(yaml)}</Loaded>
      ) : (
        <Loaded query={scenarios}>
          {(all) => editor(all.find(({ id }) => id === shipped)?.yaml)}
        </Loaded>
      )}
    </Page>
  );
}

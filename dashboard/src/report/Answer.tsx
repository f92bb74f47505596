import { useState } from "react";

import { useAddress } from "../address";
import { api, byId } from "../api/client";
import type { Option, Recommendation, Study } from "../api/schema";
import { Card } from "../components/Card";
import { Once } from "../components/controls";
import { Empty, Failure } from "../components/States";
import { count } from "../format";
import { Field } from "../launch/fields";
import { asTyped } from "../launch/typing";
import { useLaunch } from "../studies/options";
import { Bill, OptionList } from "./OptionList";
import { useRanking } from "./ranking";

export function Answer({ study, first }: { study: Study; first: Recommendation }) {
  const [params, change] = useAddress();
  // As the page opened, so that closing an option does not close its list.
  const [linked] = useState(params.get("option"));
  const { keys, changed, isChanged, problemsOf, error, busy, ranking } = useRanking(
    study.id,
    first,
  );
  const search = api.useQuery("get", "/api/studies/{id}/search", byId(study.id));
  const launch = useLaunch();
  const reset = () => change(Object.fromEntries(Object.keys(changed).map((name) => [name, null])));
  const [ranked, others] = [true, false].map(
    (wanted) => ranking?.options.filter(({ rank }) => (rank !== null) === wanted) ?? [],
  ) as [Option[], Option[]];
  return (
    <div className="answer" aria-busy={busy}>
      <div className="stack">
        <Failure error={error ?? search.error} />
        {ranking ? <Verdict ranking={ranking} /> : <Empty title="No ranking under these limits" />}
        {search.data?.warnings.map((warning) => (
          <p key={warning} className="notice warn">
            {warning}
          </p>
        ))}
      </div>
      <div className="limits">
        <Card title="Your limits">
          <p className="muted">Change one, and the same measurements are ranked again.</p>
          <div className="fields narrow">
            {keys.map((key) => {
              const name = key.path.at(-1) ?? "";
              return (
                <Field
                  key={name}
                  of={{ ...key, required: true }}
                  value={changed[name] ?? key.default}
                  problems={problemsOf(name)}
                  onChange={(value) => change({ [name]: asTyped(value) || null })}
                />
              );
            })}
          </div>
          {isChanged && (
            <>
              {ranking && <p className="notice busy repeated">{ranking.headline}</p>}
              <div className="row">
                <button onClick={reset}>Undo the changes</button>
                <Once
                  name="Measure again with these"
                  disabled={!ranking || busy}
                  act={() =>
                    launch.start(study.kind, { ...study.options, limits: ranking?.limits })
                  }
                />
              </div>
              <p className="notes">
                Options that the first limits screened out have no replay yet.
              </p>
              <Failure error={launch.error} />
            </>
          )}
        </Card>
      </div>
      {ranking && (
        <div className="stack">
          <Card
            title="The ranking"
            notes={[
              "Options of one rank are tied: the measurements cannot tell them apart. Brackets hold 95% intervals. Open an option for its replays, and a replay for its packets.",
            ]}
          >
            <OptionList
              name="Ranked options"
              options={ranked}
              ranking={ranking}
              search={search.data}
            />
            {others.length > 0 && (
              <details open={!ranked.length || others.some(({ id }) => id === linked) || undefined}>
                <summary>{count(others.length, "option")} with no rank, and why</summary>
                <OptionList
                  name="Unranked options"
                  options={others}
                  ranking={ranking}
                  search={search.data}
                />
              </details>
            )}
          </Card>
          {ranking.outcome !== "unmeasured" && (
            <Card title="What would change the answer">
              <Sentences items={ranking.wouldChange.map(({ sentence }) => sentence)} />
              {ranking.wouldNotChange.length > 0 && (
                <p className="muted">
                  It stays the same if {ranking.wouldNotChange.join(", or if ")}.
                </p>
              )}
            </Card>
          )}
          {search.data && (
            <Card title="What was assumed">
              <Sentences items={search.data.assumptions} />
            </Card>
          )}
        </div>
      )}
    </div>
  );
}

const MODELLED =
  "The waits and failures were measured in a model of your zone and its users. See “What was assumed”.";

function Verdict({ ranking }: { ranking: Recommendation }) {
  const { outcome, headline, remarks, options } = ranking;
  const [best] = outcome === "unmeasured" ? [] : options;
  return (
    <Card title="The answer" notes={best && [MODELLED]}>
      <p className={`headline ${best?.meetsLimits ? "good" : "warn"}`} role="status">
        {headline}
      </p>
      {remarks.map((remark) => (
        <p key={remark}>{remark}</p>
      ))}
      {best && (
        <>
          <h3>What {best.name} costs</h3>
          <Bill option={best} ranking={ranking} />
        </>
      )}
    </Card>
  );
}

function Sentences({ items }: { items: string[] }) {
  return (
    items.length > 0 && (
      <ul className="sentences">
        {items.map((item) => (
          <li key={item}>{item}</li>
        ))}
      </ul>
    )
  );
}
